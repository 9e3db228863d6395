//! The `bothy` command.

fn main() -> std::process::ExitCode {
    bothy::cli::main()
}
