<?php
// Sleeps at many kinds of places, and prints PHP's own backtrace of each as a line of JSON.

namespace Shop;

function point()
{
    echo json_encode(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS)), "\n";
    usleep(5000);
    return 0;
}

trait Priced
{
    public function price() { point(); }
}

class Base
{
    public function inherited() { point(); }
}

class Cart extends Base implements \IteratorAggregate
{
    use Priced;

    public function __construct() { point(); }
    public function __destruct() { point(); }
    public function __call($name, $arguments) { point(); }
    public function __get($name) { return point(); }
    public function __toString(): string { return (string) point(); }
    public static function make() { return new self(); }
    public function getIterator(): \Generator { yield point(); }

    public function each()
    {
        array_map(function () {
            point();
        }, [1]);
    }
}

function innermost() { yield 1; yield point(); }
function middle() { yield from innermost(); }
function inner() { yield from middle(); }
function outer() { yield from inner(); }

function größe_函数() { point(); }

function fiber_body()
{
    point();
    \Fiber::suspend();
    (new \Fiber(function () {
        point();
    }))->start();
}

$cart = Cart::make();
$cart->price();
$cart->inherited();
$cart->missing();
$cart->absent;
$cart->each();
implode(',', [$cart]);
\implode(',', [$cart]);
foreach ($cart as $item);
unset($cart);

foreach (outer() as $item);
iterator_to_array(outer());
größe_函数();
$arrow = fn() => point();
$arrow();
$pair = [2, 1];
usort($pair, fn() => point());
preg_replace_callback('/a/', __NAMESPACE__ . '\point', 'a');
(new class { public function anonymous() { point(); } })->anonymous();
(new \ReflectionFunction(__NAMESPACE__ . '\point'))->invoke();
set_error_handler(__NAMESPACE__ . '\point');
trigger_error('handled');
spl_autoload_register(__NAMESPACE__ . '\point');
class_exists('Absent');
eval('Shop\point();');
require __DIR__ . '/included.php';

if (PHP_VERSION_ID >= 80100) {
    $fiber = new \Fiber(__NAMESPACE__ . '\fiber_body');
    $fiber->start();
    $fiber->resume();
}
