//! A file that the user has named. It is one partition through all its rotations: the old file is read
//! to its end wherever it has gone, then those that came after it, and then the one at the path.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use stormglass_core::{Cut, Error, Result};

use crate::{
    content::{Content, Stamp},
    cutting::Cutting,
    position::{Likeness, Position, report_loss},
    rotation::{Holder, Relative, Trail, family, is_edited, relatives, renamed},
};

/// How long a renamed file must have been quiet before it is left. Some of its writers may be slow to reopen it.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// It goes on to the files that follow it at its path.
    Log,
    /// An old file of a log that is named too. It may be deleted.
    Old,
    /// One of several files with the names of old ones.
    Part,
}

pub(crate) struct Log {
    /// The path as the user gave it, and the canonical one.
    pub name: Arc<str>,
    pub path: PathBuf,
    /// Its file at the start of the run.
    pub stamp: Stamp,
    pub role: Role,
    /// A followed link, which some writers turn to each new file.
    pub link: Option<PathBuf>,
    /// The file that was last found to hold the position.
    checked: Option<(PathBuf, Stamp)>,
    /// While these stay as they are, there is nothing to read.
    quiet: Vec<(PathBuf, Option<Stamp>)>,
    /// The file that it has left last.
    left: Option<(PathBuf, Stamp)>,
}

fn missing() -> Error {
    Error::permanent("there is no such file")
}

impl Log {
    pub fn new(name: Arc<str>, path: PathBuf, stamp: Stamp) -> Self {
        Self {
            name,
            path,
            stamp,
            role: Role::Log,
            link: None,
            checked: None,
            quiet: Vec::new(),
            left: None,
        }
    }

    /// Whether it is an old file that is being copied from its log, and so has nothing of its own.
    pub fn is_twin(&self) -> bool {
        let open = |path: &Path| Content::open(path).ok().flatten();
        let files = || open(&self.path).zip(open(&family(&self.path).0));
        self.role == Role::Old
            && files().is_some_and(|(copy, log)| copy.is_start_of(&log) == Ok(true))
    }

    /// Refuses a file that was changed in another way than by a rotation.
    pub fn check(&mut self, at: &Position, follow: bool) -> Result<()> {
        let live = Content::open(&self.path)?;
        match &live {
            _ if at.is_at_start() => Ok(()),
            Some(live) if self.is_holder(live, at)? => at.check_growth(live),
            _ => {
                let trail = Trail::find(&self.path, live.as_ref(), at)?;
                match trail.holder {
                    Holder::Live => Ok(()),
                    _ if !trail.is_current(&self.path)? => Ok(()),
                    _ => self.may_go_on(&trail, live.as_ref(), at, follow),
                }
            }
        }
    }

    fn is_holder(&mut self, live: &Content, at: &Position) -> Result<bool> {
        let is_checked = self.checked.as_ref().is_some_and(|(_, stamp)| *stamp == live.stamp);
        let holds = !at.is_at_start()
            && live.stamp.identity == at.identity
            && (is_checked || at.compare(live)? == Likeness::Same);
        if holds {
            self.checked = Some((live.path.clone(), live.stamp));
        }
        Ok(holds)
    }

    /// The file of a position has left its path. An export that was saved again would count twice, so
    /// going on takes a sign that this is a log.
    fn may_go_on(
        &self,
        trail: &Trail,
        live: Option<&Content>,
        at: &Position,
        follow: bool,
    ) -> Result<()> {
        let is_log = family(&self.path).0 == self.path && (follow || !trail.relatives.is_empty());
        match live {
            _ if self.role == Role::Old => Ok(()),
            _ if matches!(trail.holder, Holder::Old(_))
                && (self.role == Role::Part || live.is_none()) =>
            {
                Ok(())
            }
            Some(live) if !is_log || is_edited(at, live)? => Err(at.refuse(live)),
            None if !is_log => Err(missing()),
            _ => Ok(()),
        }
    }

    pub fn cut(&mut self, from: &Position, cutting: &mut Cutting) -> Result<Cut<Position>> {
        let cut = self.cut_at_path(from, cutting)?;
        let target = self
            .link
            .as_ref()
            .filter(|_| !self.quiet.is_empty())
            .and_then(|it| fs::canonicalize(it).ok());
        let Some(path) = target.filter(|it| *it != self.path) else { return Ok(cut) };
        let start = Position { generation: from.generation + 1, ..Position::default() };
        let Some(file) = Content::open(&path)? else { return Ok(cut) };
        let Some(end) = cutting.next(&file, &self.name, &start, true)? else { return Ok(cut) };
        self.left = Stamp::at(&self.path).map(|stamp| (self.path.clone(), stamp));
        (self.path, self.quiet) = (path, Vec::new());
        Ok(self.found(&file, end))
    }

    fn cut_at_path(&mut self, from: &Position, cutting: &mut Cutting) -> Result<Cut<Position>> {
        if !self.quiet.is_empty()
            && self.quiet.iter().all(|(path, stamp)| Stamp::at(path) == *stamp)
        {
            return Ok(cutting.nothing());
        }
        self.quiet.clear();
        let live = Content::open(&self.path)?;
        match self.next(live.as_ref(), from, cutting) {
            // It may have been rotated in the middle of the cut.
            Err(_) if Stamp::at(&self.path) != live.map(|live| live.stamp) => Ok(Cut::Idle),
            cut => cut,
        }
    }

    fn next(
        &mut self,
        live: Option<&Content>,
        from: &Position,
        cutting: &mut Cutting,
    ) -> Result<Cut<Position>> {
        if from.is_at_start() && from.modified.is_none() {
            return self.first(live, cutting);
        }
        if let Some(live) = live
            && self.is_holder(live, from)?
        {
            return self.within(live, live.into(), from, cutting);
        }
        if let Some((path, stamp)) = self.checked.clone().filter(|(path, _)| *path != self.path)
            && let Some(old) = Content::open(&path)?.filter(|old| old.stamp == stamp)
            && let Some(end) = cutting.next(&old, &self.name, from, true)?
        {
            return Ok(Cut::Until(end));
        }
        let trail = Trail::find(&self.path, live, from)?;
        match (&trail.holder, live) {
            (Holder::Live, Some(live)) => self.within(live, live.into(), from, cutting),
            (Holder::Old(old), _) if self.role != Role::Log => {
                self.within(old, live, from, cutting)
            }
            (Holder::Old(old), _)
                if let Some(end) = cutting.next(old, &self.name, from, true)? =>
            {
                Ok(self.found(old, end))
            }
            _ => self.move_on(&trail, live, from, cutting),
        }
    }

    /// The first cut of all. Old files that are there already are not read.
    fn first(&mut self, live: Option<&Content>, cutting: &mut Cutting) -> Result<Cut<Position>> {
        let from = &Position::default();
        if live.is_none_or(|live| live.stamp.identity != self.stamp.identity) {
            let is_packed = |it: &Relative| it.stamp.modified == self.stamp.modified;
            let old = match renamed(&self.path, self.stamp.identity)? {
                None if let Some(packed) = relatives(&self.path)?.into_iter().find(is_packed) => {
                    Content::open(&packed.path)?
                }
                old => old,
            };
            match old.map(|old| self.within(&old, live, from, cutting)).transpose()? {
                Some(Cut::Until(end)) => return Ok(Cut::Until(end)),
                Some(nothing) if self.role == Role::Old => return Ok(nothing),
                None if self.role == Role::Old => {
                    report_loss(&self.name, self.stamp.len, 0);
                    return Ok(Cut::Exhausted);
                }
                _ => {}
            }
        }
        let live = live.ok_or_else(missing)?;
        Ok(match self.within(live, live.into(), from, cutting)? {
            Cut::Until(end) => Cut::Until(end),
            _ if self.role == Role::Log => {
                let since = Some(live.stamp.modified);
                let modified =
                    relatives(&self.path)?.iter().map(|it| it.stamp.modified).chain(since).max();
                self.blank(Some(live), Position { since, modified, ..Position::default() })
            }
            nothing => nothing,
        })
    }

    /// An empty range, to note from when on files are unread.
    fn blank(&mut self, live: Option<&Content>, at: Position) -> Cut<Position> {
        self.quiet.clear();
        self.checked = None;
        let (name, path) = (self.name.clone(), self.path.to_string_lossy().into());
        Cut::Until(Position {
            name,
            path,
            identity: live.map(|it| it.stamp.identity).unwrap_or_default(),
            ..at
        })
    }

    fn within(
        &mut self,
        file: &Content,
        live: Option<&Content>,
        from: &Position,
        cutting: &mut Cutting,
    ) -> Result<Cut<Position>> {
        Ok(match cutting.next(file, &self.name, from, cutting.follow)? {
            Some(end) => self.found(file, end),
            None => self.rest(Some(file), live, &[], cutting),
        })
    }

    fn found(&mut self, file: &Content, end: Position) -> Cut<Position> {
        self.checked = Some((file.path.clone(), file.stamp));
        Cut::Until(end)
    }

    fn rest(
        &mut self,
        file: Option<&Content>,
        live: Option<&Content>,
        later: &[Relative],
        cutting: &Cutting,
    ) -> Cut<Position> {
        self.quiet = vec![(self.path.clone(), live.map(|live| live.stamp))];
        self.quiet.extend(
            file.filter(|it| it.path != self.path).map(|it| (it.path.clone(), Some(it.stamp))),
        );
        self.quiet.extend(later.iter().map(|it| (it.path.clone(), Some(it.stamp))));
        cutting.nothing()
    }

    /// Leaves a file that has no more whole lines, or is gone.
    fn move_on(
        &mut self,
        trail: &Trail,
        live: Option<&Content>,
        from: &Position,
        cutting: &mut Cutting,
    ) -> Result<Cut<Position>> {
        let (old, is_whole) = match &trail.holder {
            Holder::Old(old) => (Some(old), true),
            Holder::Shorter(copy) => (Some(copy), false),
            _ => (None, false),
        };
        let is_rotated = !from.is_at_start() || !trail.later.is_empty();
        let start = Position {
            generation: from.generation + u64::from(is_rotated),
            since: from.since.or(from.identity.born),
            modified: from
                .modified
                .max(old.map(|old| old.stamp.modified))
                .or(live.map(|it| it.stamp.modified)),
            ..Position::default()
        };
        let next = if self.role == Role::Log {
            self.first_after(trail, live, &start, cutting)?
        } else {
            None
        };
        if let Some(old) = old.filter(|_| is_whole) {
            let was_renamed =
                live.is_some_and(|live| live.stamp.identity.born >= old.stamp.identity.born);
            if next.is_none() && cutting.follow {
                return Ok(self.rest(Some(old), live, &trail.later, cutting));
            } else if next.is_some()
                && trail.later.is_empty()
                && was_renamed
                && old.stamp.is_within(GRACE)
            {
                return Ok(Cut::Idle);
            } else if let Some(end) = cutting.next(old, &self.name, from, false)? {
                return Ok(self.found(old, end));
            }
        }
        if !trail.is_current(&self.path)? {
            return Ok(Cut::Idle);
        }
        let is_lost = !is_whole && !from.is_at_start();
        if !from.is_at_start() {
            self.may_go_on(trail, live, from, cutting.follow)?;
        }
        if is_lost && old.is_none() && self.role == Role::Log {
            tracing::warn!(
                "{} has been rotated, and its old file is not beside it: what that had after its first {} \
                 bytes is gone for good, which is {} bytes or more",
                self.name,
                from.offset,
                from.left
            );
        } else if is_lost {
            report_loss(&self.name, from.left, from.offset);
        }
        Ok(match next {
            Some((checked, end)) => {
                if let Some(old) = old.filter(|old| family(&old.path).0 != self.path) {
                    tracing::warn!(
                        "{} goes on after {}; other old files with such names are not read",
                        self.name,
                        old.path.display()
                    );
                }
                self.left =
                    old.filter(|old| !old.is_packed()).map(|old| (old.path.clone(), old.stamp));
                self.checked = Some(checked);
                Cut::Until(end)
            }
            None if self.role != Role::Log => Cut::Exhausted,
            None if is_lost => self.blank(live, start),
            None => self.rest(old, live, &trail.later, cutting),
        })
    }

    /// The first range of the first later file that has one.
    fn first_after(
        &self,
        trail: &Trail,
        live: Option<&Content>,
        start: &Position,
        cutting: &mut Cutting,
    ) -> Result<Option<((PathBuf, Stamp), Position)>> {
        for later in &trail.later {
            let context = |error: Error| error.context(later.path.display());
            let Some(file) = Content::open(&later.path).map_err(context)? else { return Ok(None) };
            // The last line of a copy that is being made may be cut short.
            let is_unfinished = live.is_some_and(|live| file.is_start_of(live).unwrap_or(false));
            for may_grow in [true, is_unfinished] {
                if let Some(end) =
                    cutting.next(&file, &self.name, start, may_grow).map_err(context)?
                {
                    return Ok(Some(((file.path, file.stamp), end)));
                }
            }
        }
        let Some(live) = live else { return Ok(None) };
        let end = cutting.next(live, &self.name, start, cutting.follow)?;
        Ok(end.map(|end| ((live.path.clone(), live.stamp), end)))
    }

    /// Reports what a writer has added to the file that was left last.
    pub fn look_back(&mut self) {
        let Some((path, before)) = self.left.take() else { return };
        if let Some(now) = Stamp::at(&path).filter(|now| now.identity == before.identity) {
            if now.len > before.len {
                let (bytes, path) = (now.len - before.len, path.display());
                tracing::warn!(
                    "{bytes} bytes of {path} are not read: they came after {} had taken its place",
                    self.name
                );
            }
            self.left = Some((path, now));
        }
    }
}
