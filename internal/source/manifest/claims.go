package manifest

import (
	"fmt"

	"github.com/edgesync/edgesync/events"
)

// Claim is something that only one object may have: a name or a node port.
type Claim struct {
	name     events.Ref
	nodePort int
}

// ClaimsOf returns an object's claims. A node port may come twice, once for
// each protocol.
func ClaimsOf(object *events.Object) []Claim {
	claims := []Claim{{name: object.Ref}}
	if object.Service != nil {
		for _, port := range object.Service.Ports {
			if port.NodePort != 0 {
				claims = append(claims, Claim{nodePort: port.NodePort})
			}
		}
	}
	return claims
}

// Claims holds the definition that has each claim.
type Claims map[Claim]Definition

// Add gives a claim to d, or says why d cannot have it.
func (c Claims) Add(claim Claim, d Definition) *Error {
	holder, taken := c[claim]
	if !taken || holder.Object == d.Object {
		c[claim] = d
		return nil
	}
	place := holder.Object.File
	if holder.Line > 0 {
		place = fmt.Sprintf("%s:%d", place, holder.Line)
	}
	fault := &Error{File: d.Object.File, Line: d.Line}
	if claim.nodePort != 0 {
		fault.Message = fmt.Sprintf("%s: node port %d belongs to %s in %s; choose another", d.Object.Ref, claim.nodePort, holder.Object.Ref, place)
	} else {
		fault.Message = fmt.Sprintf("%s is already defined in %s; remove or rename one of the two", d.Object.Ref, place)
	}
	return fault
}

func (c Claims) addAll(definitions []Definition) *Error {
	for _, d := range definitions {
		for _, claim := range ClaimsOf(d.Object) {
			if fault := c.Add(claim, d); fault != nil {
				return fault
			}
		}
	}
	return nil
}
