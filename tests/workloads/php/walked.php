<?php
// Sends itself SIGUSR1 from within each kind of frame, for a memory image.

class Cart
{
    public function total() { array_map(fn() => posix_kill(getmypid(), 10), [1]); }
}

function inner() { yield (new Cart())->total(); }
function middle() { yield from inner(); }
function outer() { yield from middle(); }

foreach (outer() as $item);
