//! Has the linker put the code that starts a server in one place. `order_startup.py` says why.

use std::env::var;

const SCRIPT: &str = "packaging/startup.ld";

fn main() {
    println!("cargo::rerun-if-changed={SCRIPT}");
    let is = |name, value| var(name).is_ok_and(|it| it == value);
    // Not every linker that a user may have chosen reads such a script.
    let has_own_linker = var("RUSTC_LINKER").is_ok()
        || var("CARGO_ENCODED_RUSTFLAGS").is_ok_and(|flags| flags.contains("link"));
    if is("PROFILE", "release")
        && is("TARGET", "x86_64-unknown-linux-gnu")
        && !has_own_linker
        && let Ok(root) = var("CARGO_MANIFEST_DIR")
    {
        println!("cargo::rustc-link-arg-bins=-T{root}/{SCRIPT}");
    }
}
