package edgelbclient

// Source returns the compact JSON that the pool was decoded from, whatever has
// been changed since, or "" if it is nil or was not decoded. It costs nothing, and
// so tells quickly whether two reads gave the same.
func (p *Pool) Source() string {
	if p == nil {
		return ""
	}
	return p.text
}
