use std::os::unix::process::CommandExt;
use std::process::{exit, Command};

extern "C" {
    fn fork() -> i32;
    fn wait(status: *mut i32) -> i32;
}

fn in_child(work: impl Fn()) -> bool {
    if unsafe { fork() } >= 0 {
        let mut status = 0;
        if unsafe { wait(&mut status) } < 0 {
            work();
            exit(0);
        }
        status == 0
    } else {
        false
    }
}

fn main() {
    let mut command = Command::new("/bin/true");
    let spawned = unsafe { command.pre_exec(|| Ok(())) }.status(); // child only
    if spawned.is_ok() && in_child(|| println!("child")) {
        println!("done");
    } else {
        println!("failed");
    }
}
