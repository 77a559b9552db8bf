//! Child processes that a signal to our group does not reach, and that do not outlive us.

use std::io;
use std::process::Command;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

/// Gives the child a process group of its own. On Linux it is also killed when the thread that spawns it ends.
pub fn tether(command: &mut Command) {
    use std::os::unix::process::CommandExt;

    command.process_group(0);
    #[cfg(target_os = "linux")]
    {
        let parent = Pid::this();
        let die_with_parent = move || {
            nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
            // A parent that died before that call sends no signal.
            if Pid::parent() == parent { Ok(()) } else { Err(io::ErrorKind::BrokenPipe.into()) }
        };
        // SAFETY: between fork and exec the closure makes two system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(die_with_parent) };
    }
}

/// Kills a tethered child and whatever it has started. The child must not have been reaped, or its id may be another's.
pub fn kill_group(child: u32) -> io::Result<()> {
    let group = i32::try_from(child).map_err(io::Error::other)?;
    Ok(killpg(Pid::from_raw(group), Signal::SIGKILL)?)
}
