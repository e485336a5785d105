//! Rolling top words, in two stages: all workers count words, and one ranks the counts.

use std::{path::PathBuf, process::ExitCode, time::Duration};

use serde::{Deserialize, Serialize};
use stormglass::prelude::*;
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

/// Prints the three most used words of four letters or more, for each window of posts
#[derive(clap::Args)]
struct Args {
    /// JSON Lines with the fields time and text
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// How far back a ranking looks
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    #[arg(default_value = "3m")]
    window: Duration,
    /// The time between rankings
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    #[arg(default_value = "1m")]
    every: Duration,
}

#[derive(Deserialize)]
struct Post {
    time: Time,
    text: String,
}

struct Word {
    word: String,
}

fn words(post: Placed<Post>) -> Vec<Placed<Word>> {
    let words = post.text.unicode_words().filter(|word| word.chars().count() >= 4);
    // An accent may be part of its letter, or a character of its own.
    let words = words.map(|word| Word { word: word.to_lowercase().nfc().collect() });
    words.map(|word| Placed::new(post.file(), post.line(), word)).collect()
}

fn late(word: Placed<Word>) -> BadRow {
    BadRow::new(word.file(), word.line(), "late: its window has closed", &word.word)
}

#[derive(Clone, PartialEq, PartialOrd, Serialize, Deserialize)]
struct Score {
    word: String,
    count: u64,
    until: Time,
}

impl Measure for Score {
    type Number = u64;

    fn measure(&self) -> u64 {
        self.count
    }
}

fn score(Window { key, value, end, .. }: Window<String, u64>) -> Score {
    Score { word: key, count: value, until: end }
}

fn show(top: Window<(), Vec<Score>>) -> String {
    let scores = top.value.iter().map(|score| format!("{} {}", score.word, score.count));
    format!("{}\t{}", top.value[0].until, Vec::from_iter(scores).join("\t"))
}

topology! {
    #[semantics(exactly_once)]
    topology Trending(args: Args) {
        #[event_time(time, lag = "10s")]
        spout posts: JsonLines<Post, Placed<Post>> = JsonLines::new(&args.files)?;
        bolt words: FlatMap<Placed<Post>, Placed<Word>> = FlatMap::new(words);
        #[window(args.window, every = args.every)]
        state counts: Opaque<String, Count>;
        bolt score: Map<Window<String, u64>, Score> = Map::new(score);
        #[window(args.every)]
        state top: Opaque<(), TopK<Score, 3>>;
        bolt show: Map<Window<(), Vec<Score>>, String> = Map::new(show);
        sink output: LineSink<String>;
        bolt late: Map<Placed<Word>, BadRow> = Map::new(late);
        sink report: LineSink<BadRow> = LineSink::stderr();

        posts.Good -> words;
        words -> counts by fields(word);
        counts -> score;
        score -> top by global;
        top -> show by global;
        show -> output;
        posts.Bad -> report;
        counts.Late -> late;
        late -> report;
        // A window's output is never behind the watermark that closed it.
        top.Late -> _;
    }
}

fn main() -> ExitCode {
    Trending::main(|_| Ok(()))
}
