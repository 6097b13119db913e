//! The pages of one column of a row group, unpacked.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use querier_record::Words;
use zstd::bulk::Decompressor;

use crate::Result;
use crate::error::malformed;

thread_local! {
    /// Parquet's own reader makes one for each column of each row group, which costs more than unpacking a small one.
    static ZSTD: RefCell<Decompressor<'static>> = RefCell::default();
}

pub(super) struct Pages(VecDeque<Page>);

impl Pages {
    pub(super) fn read(file: &Arc<Bytes>, chunk: &ColumnChunkMetaData, rows: usize) -> Result<Self> {
        let as_stored = chunk.clone().into_builder().set_compression(Compression::UNCOMPRESSED).build()?;
        let most = usize::try_from(chunk.uncompressed_size()).map_err(malformed)?;
        let unpack = |page: ParquetResult<Page>| {
            let mut page = page?;
            let (Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. }) = &mut page else {
                return Err(malformed("a page is of a kind that is never written"));
            };
            *buf = ZSTD.with_borrow_mut(|zstd| zstd.decompress(buf, most)).map_err(malformed)?.into();
            Ok(page)
        };
        SerializedPageReader::new(Arc::clone(file), &as_stored, rows, None)?
            .map(unpack)
            .collect::<Result<_>>()
            .map(Self)
    }

    /// Swaps the dictionary of a column of text for 0, 1, 2 and so on, so that it reads as the numbers of its words.
    /// No row's text is then copied or checked.
    pub(super) fn take_words(&mut self) -> Result<Words> {
        let Some(Page::DictionaryPage { buf, num_values, .. }) = self.0.front_mut() else {
            return Err(malformed("text has no dictionary"));
        };
        let (mut words, mut rest) = (Words::default(), &buf[..]);
        for _ in 0..*num_values {
            let sized = rest.split_first_chunk().map(|(length, after)| (u32::from_le_bytes(*length), after));
            let split = sized.and_then(|(length, after)| after.split_at_checked(length as usize));
            let (word, after) = split.ok_or_else(|| malformed("a dictionary is cut off"))?;
            words.push(str::from_utf8(word).map_err(malformed)?);
            rest = after;
        }
        *buf = (0..*num_values).flat_map(u32::to_le_bytes).collect();
        Ok(words)
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        Ok(self.0.pop_front())
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        Ok(self.0.front().map(|page| PageMetadata {
            num_rows: None,
            num_levels: Some(page.num_values() as usize),
            is_dict: page.is_dictionary_page(),
        }))
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.get_next_page().map(drop)
    }
}

impl Iterator for Pages {
    type Item = Result<Page, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.pop_front().map(Ok)
    }
}
