//! shop TURNS: spins below a trait's method, a generic type and an inlined function.

trait Priced {
    fn total(&self, turns: u64) -> u64;
}

struct Cart<T>(Vec<T>);

#[inline(never)]
fn count(turns: u64) -> u64 {
    let mut left = turns;
    while left > 0 {
        // SAFETY: the instruction changes nothing but its operand and the flags.
        unsafe { std::arch::asm!("dec {0}", inout(reg) left) };
    }
    turns + left
}

#[inline(always)]
fn ring(turns: u64) -> u64 {
    count(turns) + 1
}

impl<T> Priced for Cart<T> {
    #[inline(never)]
    fn total(&self, turns: u64) -> u64 {
        ring(turns) * self.0.len() as u64
    }
}

fn main() {
    let cart = Cart(std::env::args().collect());
    let turns = cart.0[1].parse().expect("a count of turns");
    println!("{}", cart.total(turns));
}
