fn main() -> std::process::ExitCode {
    roundtable::run_cli()
}
