//! Draws the ratios as bars on a logarithmic axis, in SVG that follows the reader's colour scheme.

const WIDTH: f64 = 880.0;
const ROW: f64 = 20.0;
const TOP: f64 = 56.0;
const AXIS: (f64, f64) = (420.0, 820.0);

/// It has a background, since the page around an image may not follow the colour scheme.
const STYLE: &str = "svg{--paper:#fff;--ink:#1f2328;--grid:#d1d9e0;--ahead:#0969da;--behind:#bc4c00}\
@media(prefers-color-scheme:dark){\
svg{--paper:#0d1117;--ink:#e6edf3;--grid:#3d444d;--ahead:#4493f8;--behind:#db6d28}}\
text{font:12px sans-serif;fill:var(--ink,#1f2328)}line{stroke:var(--ink,#1f2328)}\
.grid{stroke:var(--grid,#d1d9e0)}.paper{fill:var(--paper,#fff)}\
.ahead{fill:var(--ahead,#0969da)}.behind{fill:var(--behind,#bc4c00)}";

pub struct Bar {
    pub label: String,
    /// How many times as fast the first program is: the least, the median and the most.
    pub speed: [f64; 3],
}

pub fn svg(bars: &[Bar]) -> String {
    let doublings = || bars.iter().flat_map(|bar| bar.speed).map(f64::log2);
    let low = doublings().fold(-1.0, f64::min).floor();
    let high = doublings().fold(1.0, f64::max).ceil();
    let x = |speed: f64| (AXIS.0 + (AXIS.1 - AXIS.0) * (speed.log2() - low) / (high - low)).round();
    let bottom = TOP + ROW * bars.len() as f64;
    let (height, even) = (bottom + 10.0, x(1.0));

    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}">
<style>{STYLE}</style>
<rect class="paper" width="100%" height="100%"/>
<text x="12" y="22">Times as fast as the peer: the median of the pairs, and their range</text>
"#
    );
    for speed in (low as i32..=high as i32).map(|doubling| 2_f64.powi(doubling)) {
        let (x, y) = (x(speed), TOP - 8.0);
        svg += &format!(
            r#"<line class="grid" x1="{x}" x2="{x}" y1="{TOP}" y2="{bottom}"/>
<text x="{x}" y="{y}" text-anchor="middle">{speed}</text>
"#
        );
    }
    for (nth, Bar { label, speed }) in bars.iter().enumerate() {
        let (y, median) = (TOP + ROW * (nth as f64 + 0.5), speed[1]);
        let [least, end, most] = speed.map(x);
        let side = if median < 1.0 { "behind" } else { "ahead" };
        let (left, length, after) = (end.min(even), (end - even).abs(), most.max(even) + 6.0);
        let (top, baseline) = (y - 6.0, y + 4.0);
        svg += &format!(
            r#"<text x="12" y="{baseline}">{label}</text>
<rect class="{side}" x="{left}" y="{top}" width="{length}" height="12"/>
<line x1="{least}" x2="{most}" y1="{y}" y2="{y}"/>
<text x="{after}" y="{baseline}">{median:.2}×</text>
"#
        );
    }
    svg + "</svg>\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bars_grow_from_one_in_both_directions() {
        let svg = svg(&[0.25, 4.0].map(|speed| Bar { label: String::new(), speed: [speed; 3] }));
        assert!(svg.contains(r#"class="behind" x="420" y="60" width="200""#), "{svg}");
        assert!(svg.contains(r#"class="ahead" x="620" y="80" width="200""#), "{svg}");
    }
}
