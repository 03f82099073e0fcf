package model

import (
	"fmt"
	"strconv"

	"github.com/edgesync/edgesync/events"
)

// Reasons about companion Services.
const (
	CompanionConflict Reason = "CompanionConflict"
	CompanionFailed   Reason = "CompanionFailed"
	NoStatefulSet     Reason = "NoStatefulSet"
)

// ordinalRoom is the five digits that a pod's ordinal takes in a name.
const ordinalRoom = 100_000

// PodPort names the frontend and the backend of one pod's port: the Service's
// port, followed by the ordinal in five digits. So it has the shape of a
// ServicePort, which is what dklb knows, and is never the name of a real one.
func (n Names) PodPort(owner events.Ref, port, ordinal int) string {
	return n.join(owner, fmt.Sprintf("%d%05d", port, ordinal))
}

// PodOf undoes PodPort, or returns false for any other name.
func (n Names) PodOf(name string) (port, ordinal int, ok bool) {
	parts := n.split(name, new([4]string))
	if len(parts) != 3 || !isNumber(parts[2]) {
		return 0, 0, false
	}
	number, err := strconv.ParseInt(parts[2], 10, 64)
	return int(number / ordinalRoom), int(number % ordinalRoom), err == nil && number >= ordinalRoom
}
