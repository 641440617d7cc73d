//! The JVM, Maven and Gradle.

use std::path::Path;
use std::process::Command;

use super::profile::{Gap, RawFrame, Runtime, RuntimeStack, now};
use super::{Toolchain, user_folder};

pub const JVM: Toolchain = Toolchain {
    name: "jvm",
    versions: &[(&["java", "mvn", "mvnw", "gradle", "gradlew"], "java --version")],
    installation: Some(("java", PRINT_HOME)),
    launcher: None,
    code_extensions: &["class", "jar"],
    build_variables: &["JAVA_HOME"],
    search_paths: &["CLASSPATH"],
    output_variables: &[],
    own_folders: |_, _| vec![],
    install_under: |_| vec![],
    caches: || vec![user_folder("GRADLE_USER_HOME", ".gradle")],
    settings: Vec::new,
    credentials: &[],
    downloads: &[".gradle/caches/modules-2", ".gradle/wrapper", ".ivy2/cache", ".m2/repository"],
    seed: None,
    linking: None,
    runtime: Some(Runtime {
        file: ("samples.jfc", JFR_SETTINGS),
        variables: &[("JAVA_TOOL_OPTIONS", JFR_OPTIONS, " ")],
        format: Some(("jfr", read_recording)),
    }),
    function_suffixes: &[],
};

const PRINT_HOME: &str =
    "java -XshowSettings:properties -version 2>&1 | sed -n 's/^ *java.home = //p'";
const DAY_NS: f64 = 86_400e9;
const JFR_PERIOD_NS: f64 = 1e6;
const JFR_SETTINGS: &str = r#"<configuration version="2.0"><event name="jdk.ExecutionSample">
<setting name="enabled">true</setting><setting name="period">1 ms</setting></event></configuration>"#;
const JFR_OPTIONS: &str = "\"-XX:StartFlightRecording=filename={folder},settings={folder}/samples.jfc\" \
    -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints";

fn read_recording(file: &Path) -> Result<Vec<RuntimeStack>, Gap> {
    let mut jfr = Command::new("jfr");
    jfr.args(["-J-XX:TieredStopAtLevel=1", "-J-Duser.timezone=UTC"]);
    let printed = jfr.args(["print", "--stack-depth", "64"]).arg(file).output();
    Ok(jfr_stacks(&String::from_utf8_lossy(&printed.or(Err(Gap::Jfr))?.stdout)))
}

/// A frame is printed as `shop.Cart$Line.total(int) line: 12`.
fn jfr_stacks(printed: &str) -> Vec<RuntimeStack> {
    let frame = |text: &str| {
        let (function, rest) = text.trim().split_once('(')?;
        let class = function.rsplit_once('.')?.0.split('$').next()?;
        Some(RawFrame {
            function: function.to_owned(),
            path: class.replace('.', "/") + ".java",
            line: rest.rsplit_once("line: ").and_then(|(_, line)| line.trim().parse().ok()),
        })
    };
    let (now, now_utc) = (now(), jiff::Timestamp::now().as_nanosecond() as f64);
    let stacks = printed.split("startTime = ").skip(1).filter_map(|event| {
        let clock = event.split_whitespace().next()?.split(':');
        let seconds = clock.flat_map(str::parse::<f64>).fold(0.0, |sum, part| 60.0 * sum + part);
        // The date is not read, so the sample is taken to be from the last 24 hours.
        let at = now - (now_utc - seconds * 1e9).rem_euclid(DAY_NS);
        let lines = event.split_once("stackTrace = [")?.1.lines();
        let frames = lines.take_while(|line| line.trim() != "]").filter_map(frame).collect();
        Some(RuntimeStack { frames, samples: vec![(at.max(0.0), JFR_PERIOD_NS)] })
    });
    stacks.collect()
}
