//! Rows of text in aligned columns.

use std::fmt::{self, Display, Write};

use weir_base::text::printable;

use crate::output::{Output, Style};

pub(crate) type Table = Vec<Vec<Cell>>;

/// One long name does not push every other row off the screen.
const WIDEST_COLUMN: usize = 48;

/// Text that cannot move the cursor, whoever wrote it.
pub(crate) struct Cell {
    text: String,
    style: Option<Style>,
}

impl Cell {
    pub(crate) fn new(text: impl Display) -> Self {
        Self { text: printable(&text.to_string(), 2048), style: None }
    }

    pub(crate) fn styled(style: Style, text: impl Display) -> Self {
        Self { style: Some(style), ..Self::new(text) }
    }
}

pub(crate) fn write(
    text: &mut String,
    table: &Table,
    out: Output,
    indent: &str,
    max_rows: usize,
) -> fmt::Result {
    let (shown, hidden) = table.split_at(max_rows.min(table.len()));
    let width = |column: usize| {
        let cells = shown.iter().filter_map(|row| row.get(column));
        cells.map(|cell| cell.text.chars().count()).max().unwrap_or(0).min(WIDEST_COLUMN)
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

/// Writes each table that has rows under its title.
pub(crate) fn write_sections(
    text: &mut String,
    sections: &[(&str, Table)],
    out: Output,
    max_rows: usize,
) -> fmt::Result {
    for (title, table) in sections.iter().filter(|(_, table)| !table.is_empty()) {
        writeln!(text, "\n{}", out.paint(Style::Bold, title))?;
        write(text, table, out, "  ", max_rows)?;
    }
    Ok(())
}
