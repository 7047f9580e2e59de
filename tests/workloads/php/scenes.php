<?php
// Programs whose true stacks are known. The first argument names one, and it gets the others.

function cpu_ms(): float
{
    $used = getrusage();
    return ($used['ru_utime.tv_sec'] + $used['ru_stime.tv_sec']) * 1e3
        + ($used['ru_utime.tv_usec'] + $used['ru_stime.tv_usec']) / 1e3;
}

function spin(float $milliseconds): int
{
    $sum = 0;
    for ($end = cpu_ms() + $milliseconds; cpu_ms() < $end;) {
        for ($i = 0; $i < 20000; $i++) {
            $sum = ($sum * 31 + $i) & 0xffff;
        }
    }
    return $sum;
}

function sixty() { spin(60); }
function thirty() { spin(30); }
function ten() { spin(10); }

function split()
{
    for ($round = 0; $round < 3; $round++) {
        sixty();
        thirty();
        ten();
    }
}

function brief() { spin(50); }

// The JIT compiles these into one trace, and leaves it often.
function step(int $n): int { return $n % 7 ? mix($n) : mix($n + 1) + 1; }

function mix(int $n): int
{
    for ($i = 0; $i < 12; $i++) {
        $n = ($n * 31 + $i) & 0xffff;
    }
    return $n;
}

function small_calls()
{
    for ($end = cpu_ms() + 150; cpu_ms() < $end;) {
        for ($i = 0, $text = ''; $i < 5000; $i++) {
            $text = step($i) . substr($text, 0, 9);
        }
    }
}

function innermost() { call_from_c('spin_in_c', 60); }

function called_back()
{
    spin(60);
    call_from_c('innermost');
}

function through_c() { call_from_c('called_back'); }

function threaded() { spin_in_a_thread(); }

function in_fiber() { Fiber::suspend(); call_from_c('spin', 60); }

function fibers()
{
    $fiber = new Fiber('in_fiber');
    $fiber->start();
    $fiber->resume();
}

function matches()
{
    $text = str_repeat('a word, and another; ', 200);
    for ($end = cpu_ms() + 100; cpu_ms() < $end;) {
        preg_match_all('/(\w+)\s+(?:\w+,? )*never/', $text . ' never');
    }
}

// From 8.4, in_array() has no frame. Its opline is the last one saved during the loop after it.
function frameless()
{
    $numbers = range(1, 50000);
    for ($round = 0, $n = 1; $round < 3; $round++) {
        for ($end = cpu_ms() + 25; cpu_ms() < $end;) {
            for ($i = 0; $i < 10; $i++) $n += (int) in_array(-$n, $numbers);
        }
        for ($end = cpu_ms() + 25; cpu_ms() < $end;) {
            $n += (int) in_array(1, $numbers);
            for ($i = 0; $i < 50000; $i++) $n = ($n + $i) & 255;
        }
    }
}

// GCC moves the handler of an operation on two constants to the cold part of the loop.
function from_cold_code()
{
    set_error_handler(function () { call_from_c('spin', 60); });
    return '1 apple' * 2;
}

function collects()
{
    for ($end = cpu_ms() + 100; cpu_ms() < $end; gc_collect_cycles()) {
        for ($i = 0; $i < 5000; $i++) {
            $ring = new stdClass();
            $ring->self = $ring;
        }
    }
}

function lines()
{
    for ($end = cpu_ms() + 200, $n = 1; cpu_ms() < $end;) {
        for ($i = 0; $i < 30000; $i++) $n = ($n + $i) & 255; // three quarters
        for ($i = 0; $i < 10000; $i++) $n = ($n + $i) & 255; // one quarter
    }
}

function worker() { spin(60); }

function forks()
{
    for ($i = 0; $i < 3; $i++) {
        if (!pcntl_fork()) {
            worker();
            exit;
        }
    }
    while (pcntl_wait($status) > 0);
}

function blocked() { fgets(STDIN); }

function serve()
{
    echo "ready\n";
    blocked();
    worker();
}

function even_witness() { spin(0.5); }
function odd_witness() { spin(0.5); }

// Each closure is freed, and the next one takes its place in memory.
function reuse()
{
    for ($i = 0; $i < 200; $i++) {
        $kind = $i % 2 ? 'odd' : 'even';
        $lines = str_repeat("\n", $i);
        $closure = eval("{$lines}return function () { {$kind}_witness(); };");
        $closure();
        unset($closure);
    }
}

function descend(int $left) { $left > 1 ? descend($left - 1) : spin(40); }
function deep($depth) { descend((int) $depth); }

function victim(string $damage) { spoil($damage); }
function damaged(string $damage) { victim($damage); }

$argv[1](...array_slice($argv, 2));
