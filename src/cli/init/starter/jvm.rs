//! Recognising a Maven or Gradle project.

use super::template::{COMMAND, Draft, JMH};
use super::tree::{Tree, folder};

pub const MANIFESTS: [&str; 5] =
    ["pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];

pub fn recognise(tree: &Tree) -> Vec<Draft> {
    let jar = |files, path: &str| {
        tree.holding(files, "jmh").last().map(|it| format!("{}{path}", folder(it)))
    };
    let maven = format!("{} --batch-mode --quiet", if tree.has("mvnw") { "./mvnw" } else { "mvn" });
    let gradle = if tree.has("gradlew") { "./gradlew --no-daemon" } else { "gradle --no-daemon" };
    vec![match tree.first(&MANIFESTS) {
        None => return Vec::new(),
        Some("pom.xml") => match jar(&["pom.xml"][..], "target/benchmarks.jar") {
            Some(jar) => JMH.one(&format!("{maven} -DskipTests package"), "jmh", &jar),
            None => {
                COMMAND.one(&format!("{maven} test"), "tests", &format!("{maven} --offline test"))
            }
        },
        Some(_) => match jar(&["build.gradle", "build.gradle.kts"], "build/libs/*-jmh.jar") {
            Some(jar) => JMH.one(&format!("{gradle} jmhJar"), "jmh", &jar),
            None => COMMAND.one(
                &format!("{gradle} test"),
                "tests",
                &format!("{gradle} --offline cleanTest test"),
            ),
        },
    }]
}
