//! Recognising a Maven or Gradle project.

use super::template::{COMMAND, Draft, JMH};
use super::tree::{Tree, folder};

pub const MANIFESTS: [&str; 5] =
    ["pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];

pub fn recognise(tree: &Tree) -> Vec<Draft> {
    let jar = |module: Option<&str>, path: &str| Some(format!("{}{path}", folder(module?)));
    let with_jmh = tree.ending(&["pom.xml"]).filter(|path| has_jmh(&tree.read_whole(path))).last();
    // Gradle's files are programs, so a mention has to do.
    let mentioning = tree.holding(&["build.gradle", "build.gradle.kts"], "jmh").pop();
    let maven = format!("{} --batch-mode --quiet", if tree.has("mvnw") { "./mvnw" } else { "mvn" });
    let gradle = if tree.has("gradlew") { "./gradlew --no-daemon" } else { "gradle --no-daemon" };
    vec![match tree.first(&MANIFESTS) {
        None => return Vec::new(),
        Some("pom.xml") => match jar(with_jmh, "target/benchmarks.jar") {
            Some(jar) => JMH.one(&format!("{maven} -DskipTests package"), "jmh", &jar),
            None => {
                COMMAND.one(&format!("{maven} test"), "tests", &format!("{maven} --offline test"))
            }
        },
        Some(_) => match jar(mentioning, "build/libs/*-jmh.jar") {
            Some(jar) => JMH.one(&format!("{gradle} jmhJar"), "jmh", &jar),
            None => COMMAND.one(
                &format!("{gradle} test"),
                "tests",
                &format!("{gradle} --offline cleanTest test"),
            ),
        },
    }]
}

/// A parent that only chooses the version for its modules does not count.
fn has_jmh(pom: &str) -> bool {
    let is_used = |node: roxmltree::Node<'_, '_>| {
        node.tag_name().name() == "groupId"
            && node.text().map(str::trim) == Some("org.openjdk.jmh")
            && !node.ancestors().any(|outer| outer.tag_name().name() == "dependencyManagement")
    };
    roxmltree::Document::parse(pom).is_ok_and(|pom| pom.descendants().any(is_used))
}
