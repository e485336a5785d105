//! Stores that `word_count` wrote in format 1. Every later version must resume them, so never write
//! them again: add a folder for the next format.
//!
//! In each, `{folder}` stands for the folder of the inputs, and `{long}` for 2,100 times `a`: enough
//! for PostgreSQL to shorten a key, and for two keys to split a leaf on Memcached.

mod crashed;
mod job;

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    process::Command,
};

use stormglass_rig::{Kind, STORES, Server, on_each, succeed};

fn load(server: &Server, expand: impl Fn(&str) -> String) {
    let lines = |text| expand(text).lines().skip(1).map(str::to_owned).collect::<Vec<_>>();
    match server.kind {
        Kind::Postgres => {
            let statements = expand(include_str!("postgres.sql"));
            succeed(Command::new("psql").args([&server.url(), "-Xc", &statements]));
        }
        // Redis takes a command as a line of words, and counts the new fields.
        Kind::Redis => send(server, lines(include_str!("redis.txt")), ":"),
        Kind::Memcached => {
            let set = |item: &String| {
                let (name, value) = item.strip_suffix('|').unwrap().split_once(" |").unwrap();
                format!("set {name} 0 0 {}\r\n{value}", value.len())
            };
            send(server, lines(include_str!("memcached.txt")).iter().map(set).collect(), "STORED");
        }
        Kind::Kafka | Kind::Registry => unreachable!("it is no store"),
    }
}

fn send(server: &Server, commands: Vec<String>, success: &str) {
    let stream = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    let mut answers = BufReader::new(&stream).lines();
    for command in commands {
        (&stream).write_all(format!("{command}\r\n").as_bytes()).unwrap();
        let answer = answers.next().unwrap().unwrap();
        assert!(answer.starts_with(success), "{answer}");
    }
}

#[test]
fn a_store_of_format_1_is_resumed() {
    on_each(&STORES, |server| {
        let (folder, long) = (fs::canonicalize(server.path("")).unwrap(), "a".repeat(2100));
        let expand = |text: &str| {
            text.replace("{long}", &long).replace("{folder}", folder.to_str().unwrap())
        };
        load(server, expand);
        // The store has read the first line, and a file with `gale gale rain {long}1 {long}4`.
        let log = folder.join("log.txt");
        fs::write(&log, expand("calm café calm\nrain calm {long}1\n")).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_word_count"));
        let counts = succeed(command.arg(log).args(["--state", &server.url()]));
        assert_eq!(
            counts.replace(&long, "{long}"),
            "calm\t3\n{long}1\t2\ngale\t2\nrain\t2\n{long}4\t1\ncafé\t1"
        );
    });
}
