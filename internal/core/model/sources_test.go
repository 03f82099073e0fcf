package model

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
)

// someRanges returns ranges that crowd at both ends of the addresses, so that they
// overlap and touch.
func someRanges(r *rand.Rand, count int) (ranges Sources) {
	for range count {
		end := byte(255 * r.IntN(2))
		addr := netip.AddrFrom4([4]byte{end, end, end, byte(r.IntN(256))})
		ranges = append(ranges, netip.PrefixFrom(addr, 32-r.IntN(5)).Masked())
	}
	return ranges
}

func TestADenyListTurnsAwayJustItsRangesAndIsReadBackFromItsLines(t *testing.T) {
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 0))
		allowed, denied := someRanges(r, 40*r.IntN(2)), someRanges(r, 1+r.IntN(20))
		left := allowed.Without(append(denied, netip.MustParsePrefix("::/0")))
		if read := EnforcedSources(left.Lines(DenyRequest)); !slices.Equal(read, left) {
			t.Fatalf("seed %d: %v is read back as %v", seed, left, read)
		}
		for last := 1; last < 256; last++ {
			for _, start := range []byte{0, 128, 255} {
				client := netip.AddrFrom4([4]byte{start, start, start, byte(last)})
				if want := allowed.Admits(client) && !denied.Admits(client); left.Admits(client) != want {
					t.Fatalf("seed %d: %v without %v gives %s %t", seed, allowed, denied, client, !want)
				}
			}
		}
	}
}

func BenchmarkLongDenyList(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 0))
	var denied Sources
	for range 900 {
		addr := netip.AddrFrom4([4]byte{byte(r.IntN(224)), byte(r.IntN(256)), byte(r.IntN(256)), 1})
		denied = append(denied, netip.PrefixFrom(addr, 32))
	}
	for b.Loop() {
		EnforcedSources(Sources(nil).Without(denied).Lines(DenyRequest))
	}
}
