module selfprofiled

go 1.18
