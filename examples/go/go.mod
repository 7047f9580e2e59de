module backdraft

go 1.19
