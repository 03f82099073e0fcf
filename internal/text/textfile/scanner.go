package textfile

import (
	"bufio"
	"io"
)

// NewScanner returns a scanner of lines of up to maxLine bytes, whose time grows in
// proportion to a line's length.
func NewScanner(r io.Reader, maxLine int) *bufio.Scanner {
	lines := bufio.NewScanner(fillingReader{r})
	lines.Buffer(make([]byte, 64<<10), maxLine)
	return lines
}

// fillingReader reads until the buffer is full. A scanner searches the whole line
// again after each read, and a decoder returns only a few KiB at a time. Unlike
// [io.ReadFull], it keeps the end of the input apart from a gzip that is cut short.
type fillingReader struct{ source io.Reader }

func (r fillingReader) Read(buffer []byte) (filled int, err error) {
	for filled < len(buffer) && err == nil {
		var n int
		n, err = r.source.Read(buffer[filled:])
		filled += n
	}
	return filled, err
}
