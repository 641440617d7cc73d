//! What people can see: comments, checks, and the bot's HTTP API.

use benchbot::internals::fake_github::model::Comment;
use benchbot::internals::fake_github::{CheckRun, Pr};
use benchbot::internals::model::Sha;
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde::Deserialize;
use serde_json::Value;

use super::World;

#[derive(Debug, Deserialize)]
pub struct Job {
    pub id: u64,
    pub state: String,
    pub suite: String,
    pub base_sha: Sha,
    pub head_sha: Sha,
}

impl World {
    /// Oldest first.
    pub async fn jobs(&self, pr: Pr) -> Vec<Job> {
        let repo = self.github.full_name(pr.repo);
        let answer = self.get(&format!("/api/v1/jobs?repo={repo}&pr={}", pr.number)).await;
        if answer.status() == 404 {
            return Vec::new();
        }
        let mut page: Value = answer.error_for_status().unwrap().json().await.unwrap();
        let mut jobs: Vec<Job> = serde_json::from_value(page["jobs"].take()).unwrap();
        jobs.sort_by_key(|job| job.id);
        jobs
    }

    pub async fn last_job(&self, pr: Pr) -> Job {
        self.jobs(pr).await.pop().expect("no job")
    }

    pub async fn states(&self, pr: Pr) -> Vec<String> {
        self.jobs(pr).await.into_iter().map(|job| job.state).collect()
    }

    pub async fn heads_measured(&self, pr: Pr) -> Vec<Sha> {
        let jobs = self.jobs(pr).await.into_iter();
        jobs.filter(|job| job.state == "succeeded").map(|job| job.head_sha).collect()
    }

    /// Of the newest job.
    pub async fn run_file(&self, pr: Pr) -> Value {
        let path = format!("/api/v1/jobs/{}/run.json", self.last_job(pr).await.id);
        self.get(&path).await.error_for_status().unwrap().json().await.unwrap()
    }

    fn comments(&self, pr: Pr, kind: &str) -> Vec<Comment> {
        let marker = format!("<!-- benchbot:{kind}:");
        let mut comments = self.github.bot_comments(pr);
        comments.retain(|c| !c.deleted && c.body.lines().last().unwrap().starts_with(&marker));
        comments
    }

    /// The replies that this story has not read yet.
    pub fn replies(&mut self, pr: Pr) -> Vec<String> {
        let replies = self.comments(pr, "reply").into_iter();
        replies.filter(|reply| self.replies_read.insert(reply.id)).map(|reply| reply.body).collect()
    }

    #[track_caller]
    pub fn reply(&mut self, pr: Pr) -> String {
        let mut replies = self.replies(pr);
        assert_eq!(replies.len(), 1, "expected one reply: {replies:#?}");
        replies.remove(0)
    }

    pub fn statuses(&self, pr: Pr) -> Vec<Comment> {
        self.comments(pr, "status")
    }

    /// The newest status comment.
    #[track_caller]
    pub fn status(&self, pr: Pr) -> String {
        self.statuses(pr).pop().expect("no status comment").body
    }

    pub fn results(&self, pr: Pr) -> Vec<String> {
        self.comments(pr, "result").into_iter().map(|result| result.body).collect()
    }

    /// The newest result.
    #[track_caller]
    pub fn result(&self, pr: Pr) -> String {
        self.results(pr).pop().expect("no result comment")
    }

    /// The checks of jobs on a commit, oldest first.
    pub fn checks_on(&self, commit: &Sha) -> Vec<CheckRun> {
        let mut checks = self.github.checks();
        checks.retain(|check| check.head_sha == *commit && check.name.starts_with("benchbot / "));
        checks
    }

    /// The newest check of a job on the head.
    #[track_caller]
    pub fn check(&self, pr: Pr) -> CheckRun {
        self.checks_on(&self.github.head(pr)).pop().expect("no check on the head")
    }
}

#[track_caller]
pub fn has(text: &str, part: impl ToString) {
    let part = part.to_string();
    assert!(text.contains(&part), "expected {part:?} in:\n{text}");
}

#[track_caller]
pub fn lacks(text: &str, part: impl ToString) {
    let part = part.to_string();
    assert!(!text.contains(&part), "did not expect {part:?} in:\n{text}");
}

/// Whom a comment notifies: each `@name` outside code, sorted and in lower case.
pub fn mentions(markdown: &str) -> Vec<String> {
    let mut prose = String::new();
    let mut in_block = false;
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Text(text) | Event::Html(text) if !in_block => prose += &text,
            other => {
                in_block = matches!(other, Event::Start(Tag::CodeBlock(_)))
                    || in_block && matches!(other, Event::Text(_));
                prose.push(' ');
            }
        }
    }
    let mention = regex::Regex::new(r"\B@[\w/-]+").unwrap();
    let mut names: Vec<_> = mention.find_iter(&prose).map(|m| m.as_str().to_lowercase()).collect();
    names.sort();
    names
}
