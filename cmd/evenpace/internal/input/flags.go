package input

import (
	"encoding/csv"
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"
)

// Register adds the flags that say how to read a file.
func (o *Options) Register(flags *pflag.FlagSet) {
	flags.Func("format", "the input's `kind`: csv, json or jsonl (default: from its name and content)", func(text string) error {
		o.Format = Format(strings.ToLower(text))
		return nil
	})
	flags.StringVar(&o.Encoding, "encoding", "", "the `encoding` of an input with no byte-order mark, such as windows-1252")
	flags.Func("delimiter", "the `character` between CSV cells, or tab (default: from the content)", o.setDelimiter)
	flags.Func("header-line", "the CSV column names are on line `N` (default: from the content)", func(text string) (err error) {
		if o.HeaderLine, err = strconv.Atoi(text); err != nil || o.HeaderLine < 1 {
			return errors.New("--header-line counts from 1")
		}
		return nil
	})
	flags.Func("columns", "the `names`, as in id,email, of the columns of a CSV file that has no header", func(text string) (err error) {
		if o.Header, err = csv.NewReader(strings.NewReader(text)).Read(); err != nil || filled(o.Header) == 0 {
			return errors.New("--columns takes names with commas between them")
		}
		return nil
	})
	flags.BoolVar(&o.ShortRows, "short-rows", false, "take the cells that a CSV row lacks at its end as empty")
	flags.BoolVar(&o.AllRows, "all-rows", false, "also send CSV rows that look like totals, comments or rounded numbers")
}

func (o *Options) setDelimiter(text string) error {
	if strings.EqualFold(text, "tab") || text == `\t` {
		text = "\t"
	}
	if utf8.RuneCountInString(text) != 1 || strings.ContainsAny(text, "\"\r\n\ufffd") {
		return errors.New("--delimiter must be one character, or tab")
	}
	o.Delimiter, _ = utf8.DecodeRuneInString(text)
	return nil
}
