//! Rows of text in aligned columns.

use std::fmt::{self, Display, Write};

use weir_base::text::printable;

use crate::output::{Output, Style};

pub(super) struct Table(Vec<Vec<Cell>>);

/// Text that cannot move the cursor, whoever wrote it.
pub(super) struct Cell {
    text: String,
    style: Option<Style>,
}

impl Cell {
    pub(super) fn new(text: impl Display) -> Self {
        Self { text: printable(&text.to_string(), 2048), style: None }
    }

    pub(super) fn styled(style: Style, text: impl Display) -> Self {
        Self { style: Some(style), ..Self::new(text) }
    }
}

impl FromIterator<Vec<Cell>> for Table {
    fn from_iter<I: IntoIterator<Item = Vec<Cell>>>(rows: I) -> Self {
        Self(rows.into_iter().collect())
    }
}

impl Table {
    /// One long name does not push every other row off the screen.
    const WIDEST_COLUMN: usize = 48;

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn write(
        &self,
        text: &mut String,
        out: Output,
        indent: &str,
        most: usize,
    ) -> fmt::Result {
        let (shown, hidden) = self.0.split_at(most.min(self.0.len()));
        let width = |column| {
            let widths = shown
                .iter()
                .filter_map(|row| row.get(column))
                .map(|cell: &Cell| cell.text.chars().count());
            widths.max().unwrap_or(0).min(Self::WIDEST_COLUMN)
        };
        for row in shown {
            let mut line = indent.to_owned();
            for (column, cell) in row.iter().enumerate() {
                match cell.style {
                    Some(style) => line += &out.paint(style, &cell.text),
                    None => line += &cell.text,
                }
                line += &" ".repeat(width(column).saturating_sub(cell.text.chars().count()) + 2);
            }
            writeln!(text, "{}", line.trim_end())?;
        }
        if !hidden.is_empty() {
            writeln!(text, "{indent}and {} more, which `--all` lists", hidden.len())?;
        }
        Ok(())
    }
}
