//! CODEOWNERS patterns, which are nearly but not quite gitignore's.
//!
//! They share one tree of path segments, which a path walks once. So a look-up does not slow down
//! with the number of plain rules, and no run of stars makes it backtrack without end.

use std::collections::HashMap;

#[derive(Clone, Debug)]
pub struct Patterns {
    /// The first is the repository's root.
    nodes: Vec<Node>,
    /// Edges for segments without wildcards, by the node that they leave.
    names: HashMap<(usize, String), usize>,
}

#[derive(Clone, Debug, Default)]
struct Node {
    globs: Vec<(Vec<Token>, usize)>,
    /// Where a `**` after this node leads.
    any_depth: Option<usize>,
    /// This node is a `**`, and so takes any segment.
    loops: bool,
    /// The last rule for a file that ends here, and for everything in a directory that does.
    file: Option<usize>,
    contents: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Token {
    Star,
    One,
    Char(char),
}

impl Default for Patterns {
    fn default() -> Self {
        Patterns { nodes: vec![Node::default()], names: HashMap::new() }
    }
}

impl Patterns {
    /// Rules must be added in rising order.
    pub fn add(&mut self, pattern: &str, rule: usize) {
        let mut segments: Vec<&str> = pattern.split('/').filter(|s| !s.is_empty()).collect();
        let Some(&last) = segments.last() else { return };
        if last == "**" {
            segments.pop();
        }
        let anchored = pattern.trim_end_matches('/').contains('/');
        let start = if anchored { 0 } else { self.step(0, "**") };
        let end = segments.iter().fold(start, |node, s| self.step(node, s));

        let directory = pattern.ends_with('/') || last == "**";
        if !directory {
            self.nodes[end].file = Some(rule);
        }
        // Unlike in gitignore, `docs/*` stops at the files directly in `docs`.
        if directory || last != "*" {
            self.nodes[end].contents = Some(rule);
        }
    }

    /// The node that `segment` leads to from `from`, made if need be.
    fn step(&mut self, from: usize, segment: &str) -> usize {
        let new = self.nodes.len();
        let loops = segment == "**";
        let tokens = tokens(segment);
        let to = match literal(&tokens) {
            _ if loops && self.nodes[from].loops => from,
            _ if loops => *self.nodes[from].any_depth.get_or_insert(new),
            Some(name) => *self.names.entry((from, name)).or_insert(new),
            None => {
                self.nodes[from].globs.push((tokens, new));
                new
            }
        };
        if to == new {
            self.nodes.push(Node { loops, ..Node::default() });
        }
        to
    }

    pub fn last_match(&self, path: &str) -> Option<usize> {
        let mut best = None;
        let mut live = vec![0];
        for segment in path.split('/') {
            let deeper: Vec<_> = live.iter().filter_map(|&n| self.nodes[n].any_depth).collect();
            live.extend(deeper);
            live.sort_unstable();
            live.dedup();
            best = live.iter().fold(best, |b, &n| b.max(self.nodes[n].contents));
            live = self.advance(&live, segment);
        }
        live.iter().fold(best, |b, &n| b.max(self.nodes[n].file))
    }

    fn advance(&self, live: &[usize], segment: &str) -> Vec<usize> {
        let name: Vec<char> = segment.chars().collect();
        let mut next = Vec::new();
        for &index in live {
            let node = &self.nodes[index];
            next.extend(node.loops.then_some(index));
            next.extend(self.names.get(&(index, segment.to_owned())));
            let globs = node.globs.iter().filter(|(glob, _)| matches(glob, &name));
            next.extend(globs.map(|(_, to)| to));
        }
        next
    }
}

fn tokens(segment: &str) -> Vec<Token> {
    let mut chars = segment.chars();
    std::iter::from_fn(|| {
        Some(match chars.next()? {
            '*' => Token::Star,
            '?' => Token::One,
            '\\' => Token::Char(chars.next().unwrap_or('\\')),
            c => Token::Char(c),
        })
    })
    .collect()
}

fn literal(tokens: &[Token]) -> Option<String> {
    let char = |token: &Token| match token {
        Token::Char(c) => Some(*c),
        _ => None,
    };
    tokens.iter().map(char).collect()
}

/// Only the latest star is ever retried: https://research.swtch.com/glob
fn matches(glob: &[Token], name: &[char]) -> bool {
    let (mut g, mut n) = (0, 0);
    let mut retry = None;
    while n < name.len() {
        (g, n) = match (glob.get(g), retry) {
            (Some(Token::Star), _) => *retry.insert((g + 1, n)),
            (Some(Token::One), _) => (g + 1, n + 1),
            (Some(Token::Char(c)), _) if *c == name[n] => (g + 1, n + 1),
            (_, Some((g, n))) => *retry.insert((g, n + 1)),
            (_, None) => return false,
        };
    }
    glob[g..].iter().all(|token| *token == Token::Star)
}
