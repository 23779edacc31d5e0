//! The figures as JSON, as text and as a chart.

use serde_json::{Value, json};

use super::{
    aged::Aged,
    cores::Timed,
    rounds::{Figures, Side, Standing},
};
use crate::built::Profile;

#[derive(Default)]
pub(super) struct Report {
    pub(super) profile: Profile,
    pub(super) cores: Vec<(&'static str, Vec<Timed>)>,
    pub(super) cycles: Vec<Standing>,
    pub(super) aged: Option<Aged>,
    /// A covered call, and an approved one.
    pub(super) covered_ms: Option<[f64; 2]>,
    /// A hook, and a list.
    pub(super) hook_ms: Option<[f64; 2]>,
}

/// A headline figure, and the bound that it must reach.
struct Headline {
    key: &'static str,
    value: f64,
    bound: f64,
    is_floor: bool,
}

impl Headline {
    fn holds(&self) -> bool {
        if self.is_floor { self.value >= self.bound } else { self.value <= self.bound }
    }
}

impl Report {
    fn best(&self, side: Side, clients: usize) -> Option<f64> {
        let rivals = self.cycles.iter().filter(|it| it.side == side && it.clients == clients);
        rivals.map(|it| it.median.per_s).reduce(f64::max)
    }

    fn ratio(&self, side: Side, other: Side, clients: usize) -> Option<f64> {
        Some(self.best(side, clients)? / self.best(other, clients)?)
    }

    fn over_best_peer(&self, standing: &Standing) -> Option<f64> {
        let best =
            self.best(Side::Peer, standing.clients).filter(|_| standing.side != Side::Floor)?;
        Some(standing.median.per_s / best)
    }

    /// Where there are several cases, the worst counts.
    fn headlines(&self) -> Vec<Headline> {
        let core = |name| {
            let (_, cases) = self.cores.iter().find(|(family, _)| *family == name)?;
            cases.iter().map(|case| case.ratio).reduce(f64::max)
        };
        let aged = self.aged.as_ref();
        let slowing =
            aged.map(|it| f64::max(it.cycle_ms[1] / it.cycle_ms[0], it.list_ms[1] / it.list_ms[0]));
        let postgres = self.best(Side::Postgres, 64).zip(self.best(Side::Postgres, 1));
        let alone = self.cycles.iter().find(|it| it.side == Side::Ours && it.clients == 1);
        let kilobytes = |part: fn(&Figures) -> Option<f64>| Some(part(&alone?.median)? / 1e3);
        let all = [
            ("matrix_vs_parse", core("matrix"), 0.5, false),
            ("matrix_receipts_vs_parse", core("matrix_receipts"), 1.2, false),
            ("matrix_memory_vs_parse", core("matrix_memory"), 4.0, false),
            ("import_vs_parse", core("import"), 0.8, false),
            ("step_vs_parse", core("step"), 0.05, false),
            ("cycle_vs_best_peer", self.ratio(Side::Ours, Side::Peer, 1), 4.0, true),
            ("cycle64_vs_best_peer", self.ratio(Side::Ours, Side::Peer, 64), 6.0, true),
            ("command_vs_best_peer", self.ratio(Side::Command, Side::Peer, 1), 3.0, true),
            ("command64_vs_best_peer", self.ratio(Side::Command, Side::Peer, 64), 4.0, true),
            ("one_tool_vs_spread", self.ratio(Side::OneTool, Side::Spread, 64), 0.7, true),
            ("postgres64_vs_postgres1", postgres.map(|(many, one)| many / one), 4.0, true),
            ("kept_kb", kilobytes(|it| it.bytes_kept_per_cycle), 4.0, false),
            ("written_kb", kilobytes(|it| it.bytes_written_per_cycle), 40.0, false),
            ("aged_vs_fresh", slowing, 1.2, false),
            (
                "covered_vs_approved",
                self.covered_ms.map(|[covered, approved]| covered / approved),
                1.0,
                false,
            ),
            ("hook_vs_list", self.hook_ms.map(|[hook, list]| hook / list), 1.5, false),
            ("serve_peak_mb", aged.and_then(|it| it.serve_mb), 100.0, false),
            ("verify_peak_mb", aged.and_then(|it| it.verify_mb), 100.0, false),
            ("erase_peak_mb", aged.and_then(|it| it.erase_mb), 100.0, false),
        ];
        let measured = |(key, value, bound, is_floor): (_, Option<f64>, _, _)| {
            Some(Headline { key, value: value?, bound, is_floor })
        };
        all.into_iter().filter_map(measured).collect()
    }

    pub(super) fn json(&self) -> Value {
        let headlines = self.headlines();
        let mut report = Value::from_iter(headlines.iter().map(|it| (it.key, it.value)));
        report["profile"] = json!(self.profile.name());
        report["missed"] = headlines.iter().filter(|it| !it.holds()).map(|it| it.key).collect();
        report["cycle_vs_bare_commit"] = json!(self.ratio(Side::Ours, Side::Floor, 1));
        report["covered_and_approved_ms"] = json!(self.covered_ms);
        report["hook_and_list_ms"] = json!(self.hook_ms);
        report["cores"] =
            self.cores.iter().map(|(family, cases)| (*family, json!(cases))).collect();
        let row = |standing| {
            let mut row = json!(standing);
            row["vs_best_peer"] = json!(self.over_best_peer(standing));
            row
        };
        (report["cycles"], report["aged"]) =
            (self.cycles.iter().map(row).collect(), json!(self.aged));
        report
    }

    pub(super) fn text(&self) -> String {
        let mut lines = vec![format!("Built with the profile {}.", self.profile.name())];
        for (family, Timed { name, parse_us, ours_us, ratio }) in self
            .cores
            .iter()
            .flat_map(|(family, cases)| cases.iter().map(move |case| (family, case)))
        {
            lines.push(format!(
                "{family:16}{name:15}{ours_us:>10.2} µs, parsing {parse_us:>9.2} µs: {ratio:.3}"
            ));
        }
        if let Some([covered, approved]) = self.covered_ms {
            lines.push(format!(
                "A covered call takes {covered:.3} ms, and an approved one {approved:.3} ms."
            ));
        }
        if let Some([hook, list]) = self.hook_ms {
            lines.push(format!("A hook takes {hook:.1} ms, and a list {list:.1} ms."));
        }
        if !self.cycles.is_empty() {
            let columns = "clients  a second  × best peer   p50 ms   p99 ms   CPU ms    syncs  kB written  kB kept   failed";
            lines.push(format!("\n{:30}{columns}", ""));
        }
        for standing @ Standing { name, clients, median: it, .. } in &self.cycles {
            let cell = |figure: Option<f64>, unit: f64, width: usize| {
                format!(
                    "{:>width$}",
                    figure.map(|it| format!("{:.2}", it / unit)).unwrap_or_default()
                )
            };
            let cells = [
                cell(self.over_best_peer(standing), 1.0, 13),
                cell(Some(it.p50_ms), 1.0, 9),
                cell(Some(it.p99_ms), 1.0, 9),
                cell(it.cpu_ms_per_cycle, 1.0, 9),
                cell(it.syncs_per_cycle, 1.0, 9),
                cell(it.bytes_written_per_cycle, 1e3, 12),
                cell(it.bytes_kept_per_cycle, 1e3, 9),
            ];
            lines.push(format!(
                "{name:30}{clients:7}{:10.0}{}{:9}",
                it.per_s,
                cells.concat(),
                it.errors
            ));
        }
        lines.extend(
            self.ratio(Side::Ours, Side::Floor, 1)
                .map(|it| format!("A cycle takes as long as {:.1} bare commits.", 1.0 / it)),
        );
        if let Some(Aged { receipts, store_mb, cycle_ms, list_ms, verify_seconds, .. }) = &self.aged
        {
            lines.push(format!("\nAfter 1,000 receipts, and after {receipts} ({store_mb:.0} MB, verified in {verify_seconds:.0} s):"));
            lines.push(format!("a cycle takes {:.2} and {:.2} ms", cycle_ms[0], cycle_ms[1]));
            lines.push(format!(
                "listing 50 pending requests takes {:.2} and {:.2} ms",
                list_ms[0], list_ms[1]
            ));
        }
        lines.push(String::new());
        for it in self.headlines() {
            let (sign, verdict) =
                (if it.is_floor { '≥' } else { '≤' }, if it.holds() { "holds" } else { "MISSED" });
            lines.push(format!("{:25}{:8.3}  {sign} {:<5} {verdict}", it.key, it.value, it.bound));
        }
        lines.join("\n").trim().into()
    }

    /// Bars for ours on SQLite, and the peers.
    pub(super) fn chart(&self) -> String {
        let (mut marks, mut y) = (String::new(), 4);
        for (clients, title) in [(1, "one client"), (64, "64 clients")] {
            let is_shown = |it: &&Standing| {
                it.clients == clients && matches!(it.side, Side::Ours | Side::Command | Side::Peer)
            };
            let mut bars = Vec::from_iter(self.cycles.iter().filter(is_shown));
            bars.sort_by(|a, b| b.median.per_s.total_cmp(&a.median.per_s));
            y += 26;
            marks += &format!(
                "<text x=\"16\" y=\"{y}\" font-weight=\"600\">Durable cycles a second, {title} (profile {})</text>\n",
                self.profile.name()
            );
            for bar in &bars {
                y += 24;
                let (per_s, colour) =
                    (bar.median.per_s, if bar.side == Side::Peer { "#8a93a2" } else { "#2f5bd3" });
                let width = per_s / bars[0].median.per_s * 420.0;
                marks += &format!(
                    "<text x=\"200\" y=\"{y}\" text-anchor=\"end\">{}</text>\
                     <rect x=\"210\" y=\"{}\" width=\"{width:.1}\" height=\"16\" rx=\"2\" fill=\"{colour}\"/>\
                     <text x=\"{:.1}\" y=\"{y}\">{per_s:.0}</text>\n",
                    bar.name,
                    y - 12,
                    width + 218.0
                );
            }
            y += 14;
        }
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 700 {0}\" width=\"700\" font-family=\"sans-serif\" font-size=\"13\" fill=\"#171b22\">\n\
             <rect width=\"700\" height=\"{0}\" rx=\"8\" fill=\"#fff\"/>\n{marks}</svg>\n",
            y + 6
        )
    }
}
