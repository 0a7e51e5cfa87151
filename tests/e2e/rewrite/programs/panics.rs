// Panics, drops, trait objects and matches. Prints the totals that part.h does.
use std::panic;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static PLACES: [AtomicUsize; 2] = [AtomicUsize::new(0), AtomicUsize::new(0)];
static DROPS: AtomicUsize = AtomicUsize::new(0);

extern "C" {
    fn backtrace(frames: *mut usize, size: i32) -> i32;
}

#[inline(never)]
fn here() {
    let mut frames = [0; 2];
    unsafe { backtrace(frames.as_mut_ptr(), 2) };
    PLACES[(frames[1] > PLACES.as_ptr() as usize) as usize].fetch_add(1, Relaxed);
}

struct Guard(usize);
impl Drop for Guard {
    fn drop(&mut self) {
        DROPS.fetch_add(self.0, Relaxed);
    }
}

#[inline(never)]
fn step(kind: usize, values: &[usize]) -> usize {
    let _guard = Guard(kind + 1);
    here();
    match kind {
        0 => values.iter().sum(),
        1 => values[1] * 3,
        2 => panic!("trained"),
        3 => values[values[0] + 100],
        4 => values[0] / (values.len() - 3),
        5 => panic::resume_unwind(Box::new(5usize)),
        _ => format!("{:?}", values).len(),
    }
}

fn main() {
    let kinds = if std::env::args().nth(1).as_deref() == Some("test") { 7 } else { 3 };
    panic::set_hook(Box::new(|_| {}));
    let mut sum = 0usize;
    for i in 0..700 {
        let values = vec![i, sum % 1000, 7];
        let task: Box<dyn Fn() -> usize> = Box::new(move || step(i % kinds, &values));
        sum = sum.wrapping_mul(3).wrapping_add(match panic::catch_unwind(panic::AssertUnwindSafe(task)) {
            Ok(value) => value,
            Err(payload) => payload.downcast_ref::<usize>().copied().unwrap_or(1),
        });
    }
    let failed = std::thread::spawn(move || step(kinds - 2, &[1, 2, 3])).join().is_err();
    println!("{} {} {}", sum, DROPS.load(Relaxed), failed);
    eprintln!("places {} {}", PLACES[1].load(Relaxed), PLACES[0].load(Relaxed));
}
