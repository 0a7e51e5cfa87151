// A small life.c: numbers, "(" and ")", "crowd", and the ways to end.
use std::os::unix::process::CommandExt;

extern "C" {
    fn fork() -> i32;
    fn wait(status: *mut i32) -> i32;
    fn raise(signal: i32) -> i32;
    fn _exit(status: i32) -> !;
}

#[no_mangle]
#[inline(never)]
pub fn work() {
    unsafe { std::ptr::read_volatile(&0) };
}

fn main() {
    let mut words = std::env::args().skip(1);
    while let Some(word) = words.next() {
        match word.as_str() {
            "kill" => drop(unsafe { raise(9) }),
            "abort" => std::process::abort(),
            "_exit" => unsafe { _exit(0) },
            "exec" => drop(std::process::Command::new("true").exec()),
            ")" => return,
            "(" if unsafe { fork() } == 0 => {}
            "(" => {
                unsafe { wait(std::ptr::null_mut()) };
                words.find(|word| word == ")");
            }
            "crowd" if (0..200).any(|_| unsafe { fork() } == 0) => {}
            "crowd" => {
                while unsafe { wait(std::ptr::null_mut()) } > 0 {}
                return;
            }
            count => (0..count.parse().unwrap()).for_each(|_: u32| work()),
        }
    }
}
