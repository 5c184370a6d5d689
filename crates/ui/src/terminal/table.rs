//! Tables that fit the screen.

use fabricwatch_model::{Status, text};
use textwrap::core::display_width;
use textwrap::{Options, WordSplitter};

use super::{DIM, Screen, color};

const GUTTER: &str = "  ";

pub type Row<const N: usize> = (Status, [String; N]);

impl Screen {
    /// A heading that starts with `>` aligns its column to the right. Empty columns and tables are left out.
    /// Where the screen is too narrow the widest columns wrap, so nothing is cut off.
    pub(super) fn table<const N: usize>(
        &mut self,
        headings: [&str; N],
        rows: impl IntoIterator<Item = Row<N>>,
    ) {
        let clean = |(status, cells): Row<N>| (status, cells.map(|cell| text::printable(&cell).into_owned()));
        let rows: Vec<_> = rows.into_iter().map(clean).collect();
        if rows.is_empty() {
            return;
        }
        let titles = headings.map(|heading| heading.trim_start_matches('>').to_owned());
        let mut widths: [usize; N] = std::array::from_fn(|column| {
            let widest = rows.iter().map(|(_, cells)| display_width(&cells[column])).max().unwrap_or(0);
            if widest == 0 { 0 } else { widest.max(titles[column].len()).min(self.style.width) }
        });
        let gutters = widths.iter().filter(|width| **width > 0).count() * GUTTER.len();
        while widths.iter().sum::<usize>() + gutters > self.style.width {
            let Some(widest) = widths.iter_mut().max().filter(|width| **width > 2) else { break };
            *widest -= 1;
        }

        self.gap();
        let right = headings.map(|heading| heading.starts_with('>'));
        self.row(Status::Ok, DIM, &titles, widths, right);
        for (status, cells) in &rows {
            self.row(*status, if *status == Status::Ok { "" } else { color(*status) }, cells, widths, right);
        }
    }

    fn row<const N: usize>(
        &mut self,
        status: Status,
        code: &str,
        cells: &[String; N],
        widths: [usize; N],
        right: [bool; N],
    ) {
        let wrap = |column: usize| {
            let options = Options::new(widths[column]).word_splitter(WordSplitter::NoHyphenation);
            (column, textwrap::wrap(&cells[column], options))
        };
        let columns: Vec<_> = (0..N).filter(|column| widths[*column] > 0).map(wrap).collect();
        for depth in 0..columns.iter().map(|(_, lines)| lines.len()).max().unwrap_or(0) {
            let padded = columns.iter().map(|(column, lines)| {
                let text = lines.get(depth).map_or("", |line| line);
                let padding = " ".repeat(widths[*column].saturating_sub(display_width(text)));
                if right[*column] { padding + text } else { text.to_owned() + &padding }
            });
            let line = self.paint(code, padded.collect::<Vec<_>>().join(GUTTER).trim_end());
            self.line(&(self.mark(if depth == 0 { status } else { Status::Ok }) + &line));
        }
    }
}
