//! The flags that say how input files are written.

use clap::{Arg, ArgAction, ArgMatches, Command};

use crate::{Error, Result, Spelling};

type Apply = fn(Spelling, &str) -> Result<Spelling>;

/// Each one's name, value, help and effect.
const FLAGS: [(&str, &str, &str, Apply); 5] = [
    (
        "encoding",
        "NAME",
        "The encoding of files without a byte-order mark, such as latin1 [default: utf-8]",
        Spelling::encoding,
    ),
    (
        "time-format",
        "FORMAT",
        "How times are spelt: a pattern such as '%d/%m/%Y %H:%M', or seconds, millis or spreadsheet",
        Spelling::time_format,
    ),
    (
        "time-zone",
        "ZONE",
        "The zone of times without an offset, such as Europe/Berlin [default: UTC]",
        Spelling::time_zone,
    ),
    ("decimal-comma", "", "Read 12,5 in CSV as twelve and a half", |it, _| {
        Ok(it.decimal_comma(true))
    }),
    (
        "thousands",
        "CHAR",
        "What stands between thousands in CSV. A point brings --decimal-comma with it",
        |it, text| {
            it.thousands(
                text.parse()
                    .map_err(|_| Error::permanent("give one character, such as ',' or ' '"))?,
            )
        },
    ),
];

fn id(name: &str) -> String {
    format!("spelling:{name}")
}

/// A topology's own argument of the same name takes a flag's place.
pub(super) fn with_flags(mut command: Command) -> Command {
    for (name, value, help, apply) in FLAGS {
        if command.get_arguments().all(|arg| arg.get_long() != Some(name)) {
            let check = move |text: &str| {
                apply(Spelling::default(), text)
                    .map(|_| text.to_owned())
                    .map_err(|it| it.to_string())
            };
            let arg = Arg::new(id(name))
                .long(name)
                .help(help)
                .help_heading("Reading files")
                .value_parser(check);
            command = command.arg(match value {
                "" => arg.action(ArgAction::Set).num_args(0).default_missing_value("yes"),
                value => arg.value_name(value),
            });
        }
    }
    command
}

/// Makes them hold for all spouts that are built from now on.
pub(super) fn give(matches: &ArgMatches) -> Result<()> {
    let given = |name| matches.try_get_one::<String>(&id(name)).ok().flatten();
    if given("decimal-comma").is_some() && given("thousands").is_some_and(|it| it == ",") {
        return Err(Error::permanent(
            "a comma cannot mark both thousands and decimals; drop `--thousands` or `--decimal-comma`",
        ));
    }
    let mut spelling = Spelling::default();
    for (name, .., apply) in FLAGS {
        if let Some(text) = given(name) {
            spelling = apply(spelling, text)?;
        }
    }
    spelling.give();
    Ok(())
}
