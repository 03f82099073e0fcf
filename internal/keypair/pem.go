package keypair

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"regexp"
	"strings"

	"github.com/edgesync/edgesync/internal/textfile"
)

const (
	certificateType = "CERTIFICATE"
	beginMark       = "-----BEGIN "
	endMark         = "-----END "
)

// blankLineInBlock finds what Go passes over, and OpenSSL takes for the end of a
// block's headers.
var blankLineInBlock = regexp.MustCompile(beginMark + `[^-]*-----[^-]*\n[ \t\r]*\n`)

func isCertificate(b *pem.Block) bool {
	return b.Type == certificateType || b.Type == "X509 CERTIFICATE"
}

func isKey(b *pem.Block) bool { return strings.HasSuffix(b.Type, "PRIVATE KEY") }

// readBlocks returns the PEM blocks of a field, after undoing what editors and
// pasting do to them.
func readBlocks(field string, data []byte) ([]*pem.Block, error) {
	// The text around the blocks may be in any encoding, so bytes that do not
	// decode are searched as they are.
	if text, err := textfile.Decode(data); err == nil {
		data = text
	}
	var tidy []byte
	for line := range bytes.Lines(bytes.ReplaceAll(data, []byte(beginMark), []byte("\n"+beginMark))) {
		tidy = append(append(tidy, bytes.Trim(line, " \t\r\n\uFEFF")...), '\n')
	}
	blocks, whole := decodeBlocks(tidy)
	if !whole {
		return nil, fmt.Errorf("%s has a PEM block that is damaged or cut short; store the file again", field)
	}
	return blocks, nil
}

// decodeBlocks also reports whether every block was decoded: pem.Decode passes
// over a damaged one in silence, which would drop an intermediate.
func decodeBlocks(data []byte) (blocks []*pem.Block, whole bool) {
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	n := len(blocks)
	return blocks, n == bytes.Count(data, []byte(beginMark)) && n == bytes.Count(data, []byte(endMark))
}
