-module(spin).
-export([main/0]).

count(0, Sum) -> Sum;
count(N, Sum) -> count(N - 1, (Sum * 31 + N) rem 1000003).

main() ->
    io:format("~s ~p~n", [os:getpid(), count(30000000, 1)]),
    halt().
