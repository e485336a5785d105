//! The partitions of a folder: one for each file, which keeps it when it is renamed, packed, or copied
//! before a truncation. A listing can miss a file that is being renamed, so it takes two to lose one.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    mem,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use stormglass_core::{Cut, Result, Time};

use super::listing::{Listed, Selection};
use crate::{
    catalog::unreadable,
    content::{Content, Stamp},
    cutting::Cutting,
    position::{Likeness, Position, report_loss},
    rotation::{family, is_edited, may_inherit, unpacked},
};

/// A file that has been quiet for this long is looked at only when the folder is listed.
const ACTIVE: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Member {
    at: Position,
    /// Its file, as it was last found to hold the position.
    file: Option<Listed>,
    /// Whether that has nothing more to read.
    is_quiet: bool,
    /// Whether that is a copy which ends before the position.
    is_short: bool,
    /// In how many listings in a row it has had none, and its length before those.
    missed: u8,
    len: u64,
}

impl Member {
    fn is_gone(&self) -> bool {
        self.missed >= 2
    }

    fn path(&self) -> &Path {
        Path::new(&*self.at.path)
    }

    /// Takes the file, if that holds its position.
    fn claim(&mut self, file: &Listed, content: &Content, may_be_short: bool) -> Result<bool> {
        let likeness =
            if self.at.is_at_start() { Likeness::Same } else { self.at.compare(content)? };
        let is_short = likeness == Likeness::Shorter
            && may_be_short
            && family(&file.path).0 != file.path
            && self.at.is_after(&file.stamp);
        if likeness == Likeness::Same {
            self.at.check_growth(content)?;
        } else if is_short && !self.is_short {
            report_loss(&self.at.name, self.at.left, self.at.offset);
        }
        let holds = likeness == Likeness::Same || is_short;
        if holds {
            (self.is_short, self.is_quiet) = (is_short, false);
            (self.at.identity, self.at.path) =
                (file.stamp.identity, file.path.to_string_lossy().into());
            self.at.packed_len.take_if(|len| *len != file.stamp.len);
        }
        Ok(holds)
    }
}

#[derive(Default)]
pub(crate) struct Members {
    all: BTreeMap<String, Member>,
    /// The copies that were found to be the start of another file, with that.
    twins: HashSet<(Stamp, Stamp)>,
    /// Whether a file was not where the last listing has put it.
    pub is_stale: bool,
}

impl Members {
    pub fn open(
        selection: &Selection,
        positions: &BTreeMap<String, Position>,
        follow: bool,
    ) -> Result<Self> {
        let member = |at: &Position| Member {
            at: at.clone(),
            len: at.offset + at.left,
            ..Member::default()
        };
        let all = positions.iter().map(|(name, at)| (name.clone(), member(at))).collect();
        let mut members = Self { all, ..Self::default() };
        members.refresh(selection, follow)?;
        if members.is_stale {
            members.refresh(selection, follow)?;
        }
        Ok(members)
    }

    pub fn names(&self) -> Vec<String> {
        let is_listed = |(_, it): &(&String, &Member)| it.file.is_some() || it.missed > 0;
        self.all.iter().filter(is_listed).map(|(name, _)| name.clone()).collect()
    }

    pub fn path_of(&self, name: &str) -> Option<&Path> {
        Some(&self.all.get(name)?.file.as_ref()?.path)
    }

    pub fn refresh(&mut self, selection: &Selection, follow: bool) -> Result<()> {
        let files = selection.list()?;
        // This comes first: if the original is then found gone or truncated, its copy is complete.
        let twins = self.find_twins(&files);
        let mut relatives = HashMap::<_, usize>::new();
        files.iter().for_each(|file| *relatives.entry(family(&file.path).0).or_default() += 1);
        let mut orphans = HashMap::<_, Vec<_>>::new();
        let mut fresh = self.keep_known(files)?;
        for (name, member) in self.all.iter().filter(|(_, it)| it.file.is_none() && !it.is_gone()) {
            orphans.entry(family(member.path()).0).or_default().push(name.clone());
        }
        for may_be_short in [false, true] {
            for file in mem::take(&mut fresh) {
                let kin = orphans.get(&family(&file.path).0).map_or(&[][..], Vec::as_slice);
                fresh.extend(
                    self.bequeath(file, kin, may_be_short)?.filter(|it| !twins.contains(&it.path)),
                );
            }
        }
        let (now, mut renewed) = (Time::from(SystemTime::now()).as_micros(), HashSet::new());
        self.is_stale = false;
        for file in fresh {
            let base = family(&file.path).0;
            let kin = orphans.get(&base).into_iter().flatten().map(|name| &self.all[name]);
            let mut kin = kin.filter(|it| it.file.is_none());
            if kin.clone().any(|it| it.missed == 0) {
                continue;
            }
            if let Some(old) = kin.find(|it| it.path() == file.path && !it.at.is_at_start()) {
                check_successor(&old.at, &file, follow || relatives[&base] > 1)
                    .map_err(|it| unreadable(&file.name, it))?;
            }
            let (name, path) = (file.name.clone(), file.path.to_string_lossy().into());
            let at = Position { name, path, identity: file.stamp.identity, ..Position::default() };
            // No name may come again, since the engine forgets it.
            let name = format!("{} ({now} {})", at.path, self.all.len());
            self.all.insert(
                name,
                Member { at, len: file.stamp.len, file: Some(file), ..Member::default() },
            );
            renewed.insert(base);
        }
        for (base, name) in
            orphans.iter().flat_map(|(base, names)| names.iter().map(move |it| (base, it)))
        {
            let Some(member) = self.all.get_mut(name).filter(|it| it.file.is_none()) else {
                continue;
            };
            // One that another pattern or folder has read may be asked for again.
            let is_elsewhere = Stamp::at(member.path())
                .is_some_and(|it| it.identity == member.at.identity)
                && !relatives.contains_key(base);
            member.missed += u8::from(!is_elsewhere || member.missed > 0);
            self.is_stale |= member.missed == 1;
            if member.is_gone() && !(member.at.is_at_start() && renewed.contains(base)) {
                let unread =
                    if member.is_quiet { 0 } else { member.len.saturating_sub(member.at.offset) };
                report_loss(&member.at.name, unread, member.at.offset);
            }
        }
        Ok(())
    }

    /// Gives each member the file of its identity, if that holds its position. Gives the other files.
    fn keep_known(&mut self, files: Vec<Listed>) -> Result<Vec<Listed>> {
        let members = self.all.values_mut().filter(|it| !it.is_gone());
        let mut known = HashMap::<_, Vec<_>>::new();
        for member in members {
            let before = member.file.take().map(|file| file.stamp);
            // Where files have no identity, their paths stand in.
            let path = (member.at.identity.inode == 0).then(|| member.path().to_owned());
            known.entry((member.at.identity, path)).or_default().push((member, before));
        }
        let mut strangers = Vec::new();
        'files: for file in files {
            let key =
                (file.stamp.identity, (file.stamp.identity.inode == 0).then(|| file.path.clone()));
            for (member, before) in known.get_mut(&key).into_iter().flatten() {
                let holds = *before == Some(file.stamp)
                    || match open_listed(&file)? {
                        Some(content) => member
                            .claim(&file, &content, member.is_short)
                            .map_err(|it| unreadable(&file.name, it))?,
                        None => continue 'files,
                    };
                if holds {
                    (member.missed, member.len, member.file) = (0, file.stamp.len, Some(file));
                    continue 'files;
                }
            }
            strangers.push(file);
        }
        Ok(strangers)
    }

    /// Gives a file to the one of these members whose own it has taken over from. Else it comes back.
    fn bequeath(
        &mut self,
        file: Listed,
        orphans: &[String],
        may_be_short: bool,
    ) -> Result<Option<Listed>> {
        for name in orphans {
            let member =
                self.all.get_mut(name).filter(|it| it.file.is_none() && !it.at.is_at_start());
            let Some(member) = member.filter(|it| may_inherit(&file.path, it.path())) else {
                continue;
            };
            let Some(content) = open_listed(&file)? else { return Ok(None) };
            if member
                .claim(&file, &content, may_be_short)
                .map_err(|it| unreadable(&file.name, it))?
            {
                (member.missed, member.len, member.file) = (0, file.stamp.len, Some(file));
                return Ok(None);
            }
        }
        Ok(Some(file))
    }

    /// The new files that are being made from another, by packing or copying it.
    fn find_twins(&mut self, files: &[Listed]) -> HashSet<PathBuf> {
        let known = HashSet::<_>::from_iter(
            self.all.values().filter_map(|it| Some(it.file.as_ref()?.stamp)),
        );
        let (before, mut twins) = (mem::take(&mut self.twins), HashSet::new());
        for copy in files.iter().filter(|file| !known.contains(&file.stamp)) {
            for path in
                [unpacked(&copy.path), family(&copy.path).0].iter().filter(|it| **it != copy.path)
            {
                let Ok(place) = files.binary_search_by(|file| file.path.cmp(path)) else {
                    continue;
                };
                let pair = (copy.stamp, files[place].stamp);
                if before.contains(&pair) || is_start_of(copy, &files[place]).unwrap_or(false) {
                    self.twins.insert(pair);
                    twins.insert(copy.path.clone());
                }
            }
        }
        twins
    }

    pub fn cut(
        &mut self,
        name: &str,
        from: &Position,
        cutting: &mut Cutting,
    ) -> Result<Cut<Position>> {
        let Some(member) = self.all.get_mut(name) else { return Ok(Cut::Gone) };
        if member.is_gone() {
            self.all.remove(name);
            return Ok(Cut::Gone);
        }
        let Some(file) = &mut member.file else { return Ok(Cut::Idle) };
        let is_unchanged =
            || !file.stamp.is_within(ACTIVE) || Stamp::at(&file.path) == Some(file.stamp);
        if member.is_short || member.is_quiet && is_unchanged() {
            return Ok(cutting.nothing());
        }
        let cut = open_listed(file)?.map(|content| {
            if content.stamp != file.stamp
                && !from.is_at_start()
                && from.compare(&content)? != Likeness::Same
            {
                return Ok(None);
            }
            match cutting.next(&content, &file.name, from, cutting.follow) {
                // It may have been truncated in the middle of the cut.
                Err(_) if Stamp::at(&file.path) != Some(content.stamp) => Ok(None),
                end => end.map(|end| Some((content.stamp, end))),
            }
        });
        let Some((stamp, end)) =
            cut.transpose().map_err(|it| unreadable(&file.name, it))?.flatten()
        else {
            self.is_stale = true;
            return Ok(Cut::Idle);
        };
        (file.stamp, member.len, member.is_quiet) = (stamp, stamp.len, end.is_none());
        Ok(end.map_or(cutting.nothing(), |end| {
            member.at = end.clone();
            Cut::Until(end)
        }))
    }
}

/// `None` if another file has taken its path since.
fn open_listed(file: &Listed) -> Result<Option<Content>> {
    let content = Content::open(&file.path).map_err(|error| unreadable(&file.name, error))?;
    Ok(content.filter(|it| it.stamp.identity == file.stamp.identity))
}

/// Refuses a file at the path of one that is gone, if it may be the same one saved again.
fn check_successor(old: &Position, file: &Listed, is_log: bool) -> Result<()> {
    match Content::open(&file.path)? {
        Some(content) if !is_log || is_edited(old, &content)? => Err(old.refuse(&content)),
        _ => Ok(()),
    }
}

/// In doubt it is, until the next listing.
fn is_start_of(copy: &Listed, original: &Listed) -> Result<bool> {
    match (open_listed(copy)?, open_listed(original)?) {
        (Some(copy), Some(original)) => copy.is_start_of(&original),
        _ => Ok(true),
    }
}
