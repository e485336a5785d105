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

#[derive(Clone, PartialEq, PartialOrd, Serialize, Deserialize)]
struct Score {
    word: String,
    count: u64,
    until: Time,
}

topology! {
    #[semantics(exactly_once)]
    topology Trending(args: Args) {
        #[event_time(time, lag = "10s")]
        spout posts: JsonLines<Post> = JsonLines::new(&args.files)?;
        bolt words(post: Post) -> String {
            for word in post.text.unicode_words().filter(|word| word.chars().count() >= 4) {
                // An accent may be part of its letter, or a character of its own.
                emit!(word.to_lowercase().nfc().collect());
            }
        }
        #[window(args.window, every = args.every)]
        state counts: Opaque<String, Count>;
        bolt score(window: Window<String, u64>) -> Score {
            emit!(Score { word: window.key, count: window.value, until: window.end });
        }
        #[window(args.every)]
        state top: Opaque<(), TopK<Score, 3, count: u64>>;
        bolt show(top: Window<(), Vec<Score>>) -> String {
            let scores = top.value.iter().map(|score| format!("{} {}", score.word, score.count));
            emit!(format!("{}\t{}", top.value[0].until, Vec::from_iter(scores).join("\t")));
        }
        sink output: LineSink<String>;
        sink report: LineSink<BadRow> = LineSink::stderr();

        posts.Good -> words -> counts by fields(self) -> score -> top by global -> show -> output;
        posts.Bad -> report;
        counts.Late -> report;
        // A window's output is never behind the watermark that closed it.
        top.Late -> _;
    }
}

fn main() -> ExitCode {
    Trending::main(|_| Ok(()))
}
