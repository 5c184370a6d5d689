//! A page of the manual, reduced to its code, links and headings.

use std::ops::Range;

use fabricwatch_testkit::repository;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

#[derive(Default)]
pub struct Page {
    /// From the top of the repository.
    pub path: String,
    pub source: String,
    pub blocks: Vec<Block>,
    pub inline_code: Vec<Span>,
    pub links: Vec<Span>,
    pub headings: Vec<String>,
}

pub struct Span {
    pub text: String,
    /// Where it starts in the page, in bytes.
    pub offset: usize,
}

pub struct Block {
    /// The words after the opening fence, such as `sh` and `run`.
    pub fence: Vec<String>,
    pub text: String,
    /// Where it is in the page, in bytes, with both fences.
    pub range: Range<usize>,
}

impl Block {
    /// A block that names no language may be shell too.
    pub fn is_shell(&self) -> bool {
        self.fence.first().is_none_or(|language| ["sh", "bash", "shell", "console"].contains(&&**language))
    }

    /// The value of `name=value` in the fence, or an empty one for `name` alone.
    pub fn mark(&self, name: &str) -> Option<&str> {
        let mut marks = self.fence.iter().map(|word| word.split_once('=').unwrap_or((word, "")));
        marks.find(|(key, _)| *key == name).map(|(_, value)| value)
    }
}

impl Page {
    pub fn read(path: &str) -> Self {
        Self::parse(path, &std::fs::read_to_string(repository().join(path)).unwrap())
    }

    pub fn parse(path: &str, source: &str) -> Self {
        let mut page = Self { path: path.into(), source: source.into(), ..Self::default() };
        // The text since the last heading or block began.
        let mut text = String::new();
        let mut fence = Vec::new();
        for (event, range) in Parser::new_ext(source, Options::ENABLE_TABLES).into_offset_iter() {
            match event {
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => page.headings.push(text.clone()),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    fence = match kind {
                        CodeBlockKind::Fenced(words) => words.split_whitespace().map(String::from).collect(),
                        CodeBlockKind::Indented => Vec::new(),
                    };
                }
                Event::End(TagEnd::CodeBlock) => {
                    page.blocks.push(Block { fence: fence.clone(), text: text.clone(), range });
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(Span { text: dest_url.to_string(), offset: range.start });
                }
                Event::Code(code) => {
                    text += &code;
                    page.inline_code.push(Span { text: code.to_string(), offset: range.start });
                }
                Event::Text(more) => text += &more,
                _ => {}
            }
        }
        page
    }

    /// `PATH:LINE: MESSAGE`, for the line that holds this byte.
    pub fn mistake(&self, offset: usize, message: impl std::fmt::Display) -> String {
        let line = 1 + self.source[..offset].matches('\n').count();
        format!("{}:{line}: {message}", self.path)
    }
}

/// `README.md` and `docs/*.md`.
pub fn manual() -> Vec<Page> {
    std::iter::once(Page::read("README.md")).chain(pages_in("docs")).collect()
}

/// The runbooks are about broken hardware, so their blocks are neither marked nor run.
pub fn manual_and_runbooks() -> Vec<Page> {
    manual().into_iter().chain(pages_in("docs/checks")).collect()
}

fn pages_in(folder: &str) -> Vec<Page> {
    let entries = std::fs::read_dir(repository().join(folder)).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| name.ends_with(".md")).collect();
    names.sort();
    names.iter().map(|name| Page::read(&format!("{folder}/{name}"))).collect()
}
