//! Damaged objects and archives give a result or an error, never a panic or a hang.

use std::io;

use fastrand::Rng;
use objwright::relink::{Input, Options, Relinker};
use objwright_tests::fuzz::{Fuzzer, Verdict};

use super::Compiler::{Clang, Gcc};
use super::Job;

const SOURCE: &str = r#"
    struct Base { virtual ~Base() {} };
    inline int &slot() { static thread_local int value; return value; }
    extern "C" {
    __asm__(".comm block, 8, 8; .weak old; .set old, 4; .symver old, current@@V1");
    extern int __start_list[];
    [[gnu::used, gnu::section("list")]] static int item = 1;
    int setting = 2;
    [[gnu::noinline]] int target() { return slot()++ + setting; }
    [[gnu::patchable_function_entry(1)]] int entry() { try { throw Base(); } catch (...) { return target() + *__start_list; } }
    }"#;

/// Sound inputs for one target: files to damage, and a companion that shares their groups and names.
struct Seeds {
    victims: Vec<Vec<u8>>,
    companion: Vec<u8>,
}

fn seeds(job: Job) -> Seeds {
    job.compile_with(Gcc, "-O1 -g -gdwarf-4 -gz -ffunction-sections -Wa,--gsframe", "gcc.cc", SOURCE);
    let protection = if job.target.architecture() == "x86_64" { "-fcf-protection" } else { "-mbranch-protection=bti" };
    job.compile_with(Clang, &format!("-O0 -g -gz=zstd -fno-semantic-interposition {protection}"), "clang.cc", SOURCE);
    job.compile_with(Gcc, "-O0 -Dtarget=second -Dentry=other -Dsetting=more", "companion.cc", SOURCE);
    job.write("a_member_with_a_long_name.o", job.read("clang.o"));
    job.compile_with(Clang, "-O0 -Wa,--crel,--allow-experimental-crel", "crel.cc", SOURCE);
    job.tool("ar", "rcD indexed.a a_member_with_a_long_name.o");
    job.tool("ar", "rcDS plain.a gcc.o");
    let victims = ["gcc.o", "clang.o", "crel.o", "indexed.a", "plain.a"].map(|name| job.read(name)).to_vec();
    Seeds { victims, companion: job.read("companion.o") }
}

fn damage(random: &mut Rng, bytes: &mut Vec<u8>) {
    for _ in 0..random.usize(1..=4) {
        let width = random.choice([1, 2, 4, 8]).unwrap();
        // Half the damage goes to the last third, where the section headers are.
        let first = if random.bool() { bytes.len() * 2 / 3 } else { 0 };
        let at = random.usize(first..bytes.len() - 8) / width * width;
        let value = match random.u8(0..6) {
            0 => 0,
            1 => u64::MAX - random.u64(0..16),
            2 => 1 << random.u32(0..8 * width as u32),
            3 => random.u64(..),
            _ => random.u64(0..48),
        };
        bytes[at..at + width].copy_from_slice(&value.to_le_bytes()[..width]);
    }
    if random.u8(0..32) == 0 {
        bytes.truncate(random.usize(..bytes.len()));
    }
}

fn run(bytes: &[u8], seeds: &Seeds, random: &mut Rng) -> Verdict {
    let mut options = Options::default();
    options.keep.extend(random.bool().then(|| "e*".into()));
    options.rename.extend((random.u8(0..4) == 0).then(|| ("target".into(), "goal".into())));
    options.prefix = if random.bool() { "p_" } else { "" }.into();
    [options.gc_sections, options.localize_hidden, options.whole_archive] = [(); 3].map(|()| random.bool());
    options.allow_old_copies = true;
    let mut relinker = Relinker::new(options);
    let mut inputs = [Input::new("damaged", bytes.to_vec()), Input::new("companion", seeds.companion.clone())];
    random.shuffle(&mut inputs);
    inputs.into_iter().for_each(|input| _ = relinker.add(input));
    if random.u8(0..4) == 0 {
        relinker.add_patch(Input::new("patch", seeds.victims[2].clone()));
    }
    let Ok(output) = relinker.run() else { return Verdict::Refused };
    let mut object: Vec<u8> = Vec::new();
    output.write_map(io::sink()).unwrap();
    let written = output.write_object(&mut object).and_then(|()| output.write_archive(io::sink()));
    written.map_or(Verdict::Refused, |()| Verdict::Accepted)
}

#[test]
fn damaged_inputs_never_panic() {
    let seeds: Vec<Seeds> = Job::on_each_target().map(seeds).collect();
    let generate = |random: &mut Rng| {
        let seeds = random.choice(&seeds).unwrap();
        let mut bytes = random.choice(&seeds.victims).unwrap().clone();
        damage(random, &mut bytes);
        (bytes, (seeds, random.fork()))
    };
    Fuzzer::new("relink", 5000).run(generate, |bytes, (seeds, mut random)| Ok(run(bytes, seeds, &mut random)));
}
