//! Which tasks there are, where each runs, and how they are linked. Every unit derives the same.

use std::ops::Range;

use super::{
    message::{TaskId, UnitId},
    plan::Plan,
};
use crate::api::Task;

/// A blocking task takes few tuples at a time, so that its siblings get their share.
const BLOCKING_BATCH: usize = 16;

pub struct Layout {
    /// One for each node, by the node's index, and then one for each cutter.
    pub stages: Vec<Stage>,
    /// One for each edge, by the edge's index, and then one from each cutter to its readers.
    pub links: Vec<Link>,
    pub tasks: Vec<Placed>,
    /// Units below this are workers, and the others have one task each.
    pub workers: usize,
    /// Workers are dealt to the processes in turn.
    pub processes: usize,
    /// The process of each unit that has one task.
    hosts: Vec<usize>,
    /// Only the scribe comes after it.
    pub coordinator: UnitId,
}

pub struct Stage {
    pub node: usize,
    pub is_cutter: bool,
    pub tasks: Range<TaskId>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
}

pub struct Link {
    pub from: usize,
    pub to: usize,
    pub feedback: bool,
    /// Tuples in one message.
    pub batch: usize,
    /// Its place among the sender's outputs.
    pub port: usize,
    /// The receiver's inlet for the first sending task. The others follow it.
    pub first_inlet: usize,
}

pub struct Placed {
    pub stage: usize,
    pub unit: UnitId,
    pub task: Task,
}

impl Layout {
    pub fn new(plan: &Plan, workers: usize, processes: usize, batch: usize) -> Self {
        let (stages, links, tasks) = (Vec::new(), Vec::new(), Vec::new());
        let mut layout = Self {
            stages,
            links,
            tasks,
            workers,
            processes,
            hosts: Vec::new(),
            coordinator: workers,
        };
        let mut next_worker = 0;
        for (index, node) in plan.nodes.iter().enumerate() {
            let count = task_count(plan, index, workers, processes);
            let blocks = node.spout().is_some_and(|spout| spout.blocking);
            let own_threads = node.spec.blocking || node.is_sink() || blocks;
            // Nodes with few tasks take turns, so that they do not all crowd the first worker.
            let first = if count < workers { next_worker } else { 0 };
            layout.add_stage(index, false, count, (!own_threads).then_some(first));
            if count < workers && !own_threads {
                next_worker += count;
            }
        }
        for edge in plan.edges {
            let blocking = plan.nodes[edge.to].spec.blocking;
            let batch = if blocking { batch.min(BLOCKING_BATCH) } else { batch };
            layout.add_link(edge.from, edge.to, edge.feedback, batch);
        }
        for (index, node) in plan.nodes.iter().enumerate() {
            if node.spout().is_some_and(|spout| spout.partitioned) {
                // On a worker, it would hold back that worker's partitions, and so event time.
                layout.add_stage(index, true, 1, None);
                layout.add_link(layout.stages.len() - 1, index, false, 1);
            }
        }
        layout
    }

    fn add_stage(&mut self, node: usize, is_cutter: bool, count: usize, first: Option<UnitId>) {
        let (stage, start) = (self.stages.len(), self.tasks.len() as TaskId);
        for index in 0..count {
            let unit = first.map_or(self.coordinator, |first| (first + index) % self.workers);
            if first.is_none() {
                self.hosts.push(index % self.processes);
                self.coordinator += 1;
            }
            self.tasks.push(Placed { stage, unit, task: Task { index, count } });
        }
        let tasks = start..self.tasks.len() as TaskId;
        self.stages.push(Stage { node, is_cutter, tasks, inputs: Vec::new(), outputs: Vec::new() });
    }

    fn add_link(&mut self, from: usize, to: usize, feedback: bool, batch: usize) {
        let senders = |&link: &usize| self.stages[self.links[link].from].tasks.len();
        let first_inlet = self.stages[to].inputs.iter().map(senders).sum();
        let (link, port) = (self.links.len(), self.stages[from].outputs.len());
        self.links.push(Link { from, to, feedback, batch, port, first_inlet });
        self.stages[from].outputs.push(link);
        self.stages[to].inputs.push(link);
    }

    /// The last unit.
    pub fn scribe(&self) -> UnitId {
        self.coordinator + 1
    }

    /// The coordinator and the scribe are in process 0.
    pub fn process_of(&self, unit: UnitId) -> usize {
        match unit.checked_sub(self.workers) {
            None => unit % self.processes,
            Some(own) => self.hosts.get(own).copied().unwrap_or(0),
        }
    }

    pub fn host_of(&self, task: TaskId) -> usize {
        self.process_of(self.placed(task).unit)
    }

    pub fn placed(&self, task: TaskId) -> &Placed {
        &self.tasks[task as usize]
    }

    pub fn stage_of(&self, task: TaskId) -> &Stage {
        &self.stages[self.placed(task).stage]
    }

    pub fn cutter_of(&self, node: usize) -> Option<TaskId> {
        let feeder = &self.stages[self.links[*self.stages[node].inputs.first()?].from];
        feeder.is_cutter.then_some(feeder.tasks.start)
    }

    /// What tells a task from the others of its node.
    pub fn label(&self, task: TaskId) -> String {
        if self.stage_of(task).is_cutter {
            "cutter".into()
        } else {
            self.placed(task).task.index.to_string()
        }
    }

    /// The tasks that take their barriers from the coordinator.
    pub fn sources(&self) -> impl Iterator<Item = TaskId> {
        self.stages.iter().filter(|stage| stage.inputs.is_empty()).flat_map(|s| s.tasks.clone())
    }
}

fn task_count(plan: &Plan, index: usize, workers: usize, processes: usize) -> usize {
    let node = &plan.nodes[index];
    let usual = match node.spec.concurrency {
        _ if plan.is_single(index) => 1,
        Some(_) => processes,
        None => workers,
    };
    node.spec.parallelism.map_or(usual, |tasks| tasks as usize)
}
