//! CPU time and memory.

const RUNS: usize = 5;

/// In seconds, of this process and the children that have ended, the kernel's part included.
fn cpu_time() -> f64 {
    // SAFETY: both are plain numbers, which the calls fill in.
    let (own, children) = unsafe {
        let (mut own, mut children): (libc::timespec, libc::rusage) = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut own);
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut children);
        (own, children)
    };
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    own.tv_sec as f64 + own.tv_nsec as f64 / 1e9 + seconds(children.ru_utime) + seconds(children.ru_stime)
}

/// The jobs take turns, so that a busy spell of the machine falls on all alike.
pub fn least_times<const N: usize>(mut jobs: [&mut dyn FnMut(); N]) -> [f64; N] {
    let mut least = [f64::INFINITY; N];
    for _ in 0..RUNS {
        for (job, least) in jobs.iter_mut().zip(&mut least) {
            let start = cpu_time();
            job();
            *least = least.min(cpu_time() - start);
        }
    }
    least
}

pub fn resident_bytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/smaps_rollup").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("Rss:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<usize>().unwrap() << 10
}
