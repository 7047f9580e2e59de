//! Work for the compiler: generic collections, threads and formatting.
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::sync::mpsc;
use std::thread;

fn main() {
    let (sender, receiver) = mpsc::channel();
    for argument in std::env::args() {
        let sender = sender.clone();
        thread::spawn(move || {
            let mut counts: HashMap<String, usize> = HashMap::new();
            for word in argument.split('/') {
                *counts.entry(word.to_lowercase()).or_default() += 1;
            }
            sender.send(counts).unwrap();
        });
    }
    drop(sender);
    let sorted: BTreeMap<_, _> = receiver.into_iter().flatten().collect();
    let ranked: BinaryHeap<_> = sorted.iter().map(|(word, count)| (count, word)).collect();
    println!("{:#?}", ranked.into_sorted_vec());
}
