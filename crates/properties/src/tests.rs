//! Each group of properties, on its seeds, on edits of them and on random bytes.

use std::{env, fs, path::Path};

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed, TestRunner},
};

const SEED_VARIABLE: &str = "SANDAUDIT_SEED";

fn seed() -> u64 {
    env::var(SEED_VARIABLE).map_or(1, |seed| seed.parse().expect("the seed is a number"))
}

pub fn config(cases: u32) -> Config {
    let rng_seed = RngSeed::Fixed(seed());
    Config {
        rng_seed,
        cases,
        max_shrink_iters: 500,
        failure_persistence: None,
        ..Config::default()
    }
}

fn check(group: &str, property: fn(&[u8]), cases: u32) {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(group);
    let mut seeds: Vec<Vec<u8>> =
        fs::read_dir(dir).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap()).collect();
    seeds.sort();
    seeds.iter().for_each(|seed| property(seed));

    let edit = (any::<Index>(), 0..4_usize, vec(prop_oneof![any::<u8>(), b' '..b'z'], 0..4));
    let edited = (select(seeds), vec(edit, 1..4)).prop_map(|(mut input, edits)| {
        for (at, removed, added) in edits {
            let start = at.index(input.len() + 1);
            input.splice(start..input.len().min(start + removed), added);
        }
        input
    });
    let (seed, config) = (seed(), config(cases));
    let inputs = prop_oneof![edited, vec(any::<u8>(), 0..400)];
    let outcome = TestRunner::new(config).run(&inputs, |input| {
        property(&input);
        Ok(())
    });
    outcome.unwrap_or_else(|error| panic!("with {SEED_VARIABLE}={seed}: {error}"));
}

#[test]
fn stream() {
    check("stream", crate::stream, 256);
}

#[test]
fn procfs() {
    check("procfs", crate::procfs, 256);
}

#[test]
fn witness() {
    check("witness", crate::witness, 256);
}

#[test]
fn versions() {
    check("versions", crate::versions, 256);
}

#[test]
fn ingest() {
    check("ingest", crate::ingest, 128);
}

#[test]
fn settings() {
    check("settings", crate::settings, 256);
}

#[test]
fn policy() {
    check("policy", crate::policy, 48);
}

#[test]
fn archives() {
    check("archives", crate::archives, 128);
}

#[test]
fn files() {
    check("files", crate::files, 128);
}

#[test]
fn interpreters() {
    check("interpreters", crate::interpreters, 128);
}
