package plan

import (
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
)

// retentionNote is a comment in each backend of an owner that asks for its entries
// to outlive it. It tells a log that has missed that request, such as an old
// backup's.
const retentionNote = "# retain"

func hasRetentionNote(names model.Names, b *edgelbclient.Backend) bool {
	return slices.ContainsFunc(b.MiscStrs, func(line string) bool {
		_, text, ours := names.LineOwner(line)
		return ours && text == retentionNote
	})
}
