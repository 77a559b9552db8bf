//! Runs each target on its seeds, among which is every input that has found a bug.

use std::path::Path;

type Target = fn(&[u8]);

#[test]
fn no_seed_breaks_its_target() {
    let targets: [(&str, Target); 9] = [
        ("address", super::address),
        ("journal", super::journal),
        ("json_syntax", super::json_syntax),
        ("language", super::language),
        ("msgpack", super::msgpack),
        ("rules", super::rules),
        ("saved_plan", super::saved_plan),
        ("scheduler", super::scheduler),
        ("state", super::state),
    ];
    for (name, target) in targets {
        let seeds =
            std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/fuzz").join(name)).unwrap();
        let run = |seed: std::io::Result<std::fs::DirEntry>| target(&std::fs::read(seed.unwrap().path()).unwrap());
        assert!(seeds.map(run).count() > 0, "{name} has no seeds");
    }
}
