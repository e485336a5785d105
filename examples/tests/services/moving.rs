//! A store goes from each kind to the next, and is looked at while its job runs.

use std::{fs, process::Command};

use stormglass_rig::{Process, STORES, Server, succeed};
use stormglass_tests::sorted;

use crate::append;

#[test]
fn open_windows_move_through_every_kind_of_store() {
    let (servers, folder) = (STORES.map(Server::start), tempfile::tempdir().unwrap());
    let mut stores = vec!["first.db".to_owned()];
    stores.extend(servers.iter().map(Server::url).chain(["last.db".into()]));
    let command = |store: &str, words: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_window_stats"));
        command.current_dir(&folder).args(["--state", store]).args(words.split(' '));
        command
    };
    let (rows, job) = (
        folder.path().join("rows"),
        "--window 10s --every 2s --batch 20ms --finish --output out rows",
    );
    append(&rows, "time,key,value\n");
    for (pair, second) in stores.windows(2).zip((0..).step_by(3)) {
        let print = |store| {
            let printed = command(store, "--print-state windows").output().unwrap().stdout;
            sorted(String::from_utf8(printed).unwrap().lines().map(str::to_owned))
        };
        append(&rows, &format!("{second},a,1\n{second},b,2\n"));
        let mut process = Process::start(command(&pair[0], job).arg("--follow"));
        let newest = format!("00:00:{second:02}Z");
        // Windows close a batch after the rows that end them.
        let timer = format!("\"timer\":\"1970-01-01T00:00:{:02}Z", second / 2 * 2 + 2);
        process.run_until("the rows are stored", |_| {
            print(&pair[0])
                .iter()
                .filter(|it| it.contains(&timer))
                .filter(|it| it.contains(&newest) && it.matches("\"at\"").count() > second / 3)
                .count()
                == 2
        });
        succeed(&mut command(&pair[0], &format!("--copy-state {}", pair[1])));
        assert_eq!(print(&pair[1]), print(&pair[0]));
        process.stop("TERM").ok();
    }
    succeed(&mut command("last.db", job));
    let at_once = succeed(&mut command("other.db", &job.replace("--output out ", "")));
    assert_eq!(fs::read_to_string(folder.path().join("out")).unwrap().trim_end(), at_once);
}
