use std::process::ExitCode;

fn main() -> ExitCode {
    benchbot::main()
}
