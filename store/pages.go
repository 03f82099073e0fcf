package store

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
	"math"
	"os"
	"slices"

	"github.com/edgesync/edgesync/migrations"
)

// bbolt trusts its pages. A damaged one can send it round a loop, or have it
// ask for all the memory there is, and neither can be recovered from. Its own
// checker does the same, in a goroutine that no guard covers. So the pages are
// first read here, as plain bytes.

// The layout of a bbolt file of version 2.
const (
	boltMagic   = 0xED0CDAED
	boltVersion = 2
	// A page starts with its id (8 bytes), its type (2), its number of
	// elements (2) and the number of overflow pages (4).
	pageHeader  = 16
	elementSize = 16
	// A bucket's value is its root page (8), a counter (8) and, if that page is
	// 0, a leaf.
	bucketHeader = 16
	metaSize     = 64

	branchPage   = 0x01
	leafPage     = 0x02
	metaPage     = 0x04
	freelistPage = 0x10
	bucketFlag   = 0x01

	maxTreeDepth = 64
)

var native = binary.NativeEndian

// checkLevel says which pages a check reads.
type checkLevel int

const (
	// forReading skips most leaves. A query checks them when it reaches them.
	forReading checkLevel = iota
	// forWriting skips the log's leaves that are never written again. It defers
	// those of the indexes until a write reaches them.
	forWriting
	// everyPage also accounts for each page, and for both headers.
	everyPage
)

// pageFile is a bbolt file as of one commit.
type pageFile struct {
	file                        *os.File
	pageSize                    uint64
	root, freelist, pages, txid uint64
	// badHeader says that one of the two headers is broken. If that was the
	// newer, bbolt has gone back by a commit.
	badHeader bool

	level checkLevel
	// pause, if set, is called between pages, and ends the check by an error.
	pause func() error
	seen  []bool
	// inBucket is the one that is being walked.
	inBucket string
	unread   unreadLeaves
	// buffers has one page for each level of the walk.
	buffers [maxTreeDepth][]byte
}

// readHeader finds the last commit. No commit may be under way.
func readHeader(file *os.File) (*pageFile, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() == 0 {
		return nil, damaged("the file is empty")
	}
	first := readMeta(file, 0)
	second := (*pageFile)(nil)
	for size := uint64(1024); size <= 1<<16 && second == nil; size *= 2 {
		if first == nil || first.pageSize == size {
			second = readMeta(file, size)
		}
	}
	f := first
	if second != nil && (first == nil || second.txid > first.txid) {
		f = second
	}
	switch {
	case f == nil:
		return nil, damaged("it is not a bbolt file, or its header is broken")
	case f.freelist == math.MaxUint64:
		return nil, migrations.ErrForeign // bbolt would write a list into it
	case f.pages > uint64(info.Size())/f.pageSize:
		return nil, damaged("the file is cut short: it has %d of %d bytes", info.Size(), f.pages*f.pageSize)
	}
	f.badHeader = first == nil || second == nil || !f.startsAsHeader(0) || !f.startsAsHeader(1)
	return f, nil
}

// startsAsHeader checks the part of a header's page that its checksum leaves out.
func (f *pageFile) startsAsHeader(id uint64) bool {
	p := page{start: make([]byte, pageHeader)}
	_, err := f.file.ReadAt(p.start, int64(id*f.pageSize))
	return err == nil && native.Uint64(p.start) == id && p.kind() == metaPage
}

func readMeta(file *os.File, at uint64) *pageFile {
	m := make([]byte, metaSize)
	if _, err := file.ReadAt(m, int64(at+pageHeader)); err != nil {
		return nil
	}
	sum := fnv.New64a()
	sum.Write(m[:metaSize-8])
	f := &pageFile{
		file: file, pageSize: uint64(native.Uint32(m[8:])),
		root: native.Uint64(m[16:]), freelist: native.Uint64(m[32:]), pages: native.Uint64(m[40:]), txid: native.Uint64(m[48:]),
	}
	isBolt := native.Uint32(m) == boltMagic && native.Uint32(m[4:]) == boltVersion
	intact := native.Uint64(m[metaSize-8:]) == sum.Sum64()
	if !isBolt || !intact || f.pageSize < 1024 || f.pageSize > 1<<16 {
		return nil
	}
	return f
}

// check walks the commit's pages, which nothing may overwrite meanwhile.
func (f *pageFile) check(level checkLevel) error {
	f.level, f.seen = level, make([]bool, f.pages)
	f.unread = unreadLeaves{f, map[string][]*leafRun{}}
	if level == everyPage && f.badHeader {
		return damaged("one of the file's two headers is broken, so the last commit may be lost")
	}
	if _, err := f.tree(f.root, span{}, 0, true); err != nil || level == forReading {
		return err
	}
	if err := f.freePages(); err != nil || level != everyPage {
		return err
	}
	for id := uint64(2); id < f.pages; id++ {
		if !f.seen[id] {
			return damaged("page %d is neither in use nor free", id)
		}
	}
	return nil
}

// claim marks count pages from id on as seen. Each may be seen only once.
func (f *pageFile) claim(id, count uint64) error {
	if id < 2 || id >= f.pages || count > f.pages-id {
		return damaged("page %d is outside the file", id)
	}
	for ; count > 0; id, count = id+1, count-1 {
		if f.seen[id] {
			return damaged("page %d is in use twice", id)
		}
		f.seen[id] = true
	}
	return nil
}

// page is a page with its overflow pages, or a leaf that is inline in a value.
type page struct {
	id, at, size uint64
	// start has its first bytes.
	start []byte
}

func (p page) kind() uint16  { return native.Uint16(p.start[8:]) }
func (p page) count() uint64 { return uint64(native.Uint16(p.start[10:])) }

func (f *pageFile) load(id uint64, depth int) (page, error) {
	if f.pause != nil {
		if err := f.pause(); err != nil {
			return page{}, err
		}
	}
	if err := f.claim(id, 1); err != nil {
		return page{}, err
	}
	if f.buffers[depth] == nil {
		f.buffers[depth] = make([]byte, f.pageSize)
	}
	p := page{id: id, at: id * f.pageSize, start: f.buffers[depth]}
	if _, err := f.file.ReadAt(p.start, int64(p.at)); err != nil {
		return page{}, err
	}
	more := uint64(native.Uint32(p.start[12:]))
	p.size = (1 + more) * f.pageSize
	if native.Uint64(p.start) != id || more >= f.pages-id {
		return page{}, damaged("the header of page %d is broken", id)
	}
	if more > 0 {
		return p, f.claim(id+1, more)
	}
	return p, nil
}

func (f *pageFile) slice(p page, at, size uint64) ([]byte, error) {
	switch {
	case at+size > p.size:
		return nil, damaged("page %d points beyond its end", p.id)
	case at+size <= uint64(len(p.start)):
		return p.start[at : at+size], nil
	}
	data := make([]byte, size)
	_, err := f.file.ReadAt(data, int64(p.at+at))
	return data, err
}

// span bounds the keys under a page: low is included, and nil is no bound.
type span struct{ low, high []byte }

func (s span) has(key []byte) bool {
	return bytes.Compare(key, s.low) >= 0 && (s.high == nil || bytes.Compare(key, s.high) < 0)
}

// element is a key with its child page, or with the place of its value.
type element struct {
	key             []byte
	child, at, size uint64
	bucket          bool
}

func (f *pageFile) elements(p page, keys span) ([]element, error) {
	isBranch := p.kind() == branchPage && p.count() > 0
	if p.kind() != leafPage && !isBranch {
		return nil, damaged("page %d is neither a branch nor a leaf", p.id)
	}
	table, err := f.slice(p, pageHeader, p.count()*elementSize)
	if err != nil {
		return nil, err
	}
	elements := make([]element, p.count())
	for i := range elements {
		e := &elements[i]
		fields := table[i*elementSize:]
		if p.kind() == branchPage {
			e.child = native.Uint64(fields[8:])
		} else {
			e.bucket = native.Uint32(fields)&bucketFlag != 0
			e.size = uint64(native.Uint32(fields[12:]))
			fields = fields[4:]
		}
		at := pageHeader + uint64(i)*elementSize + uint64(native.Uint32(fields))
		size := uint64(native.Uint32(fields[4:]))
		e.at = at + size
		if size == 0 || e.at+e.size > p.size {
			return nil, damaged("page %d points beyond its end", p.id)
		}
		if e.key, err = f.slice(p, at, size); err != nil {
			return nil, err
		}
		ascending := i == 0 || bytes.Compare(e.key, elements[i-1].key) > 0
		if !keys.has(e.key) || !ascending {
			return nil, damaged("the keys of page %d are out of order", p.id)
		}
	}
	return elements, nil
}

// tree checks a page and those under it. Unless allLeaves is set, it reads only
// the first and the last leaf of a branch.
func (f *pageFile) tree(id uint64, keys span, depth int, allLeaves bool) (isLeaf bool, err error) {
	if depth >= maxTreeDepth {
		return false, damaged("page %d is too deep in its tree", id)
	}
	p, err := f.load(id, depth)
	if err != nil {
		return false, err
	}
	elements, err := f.elements(p, keys)
	if err != nil {
		return false, err
	}
	overLeaves := false
	var skipped []uint64
	for i, e := range elements {
		last := i == len(elements)-1
		switch {
		case e.bucket:
			err = f.bucket(p, e, depth)
		case p.kind() == leafPage:
		case last:
			_, err = f.tree(e.child, span{e.key, keys.high}, depth+1, allLeaves)
		case overLeaves && !allLeaves:
			skipped = append(skipped, e.child)
			err = f.claim(e.child, 1)
		default:
			overLeaves, err = f.tree(e.child, span{e.key, elements[i+1].key}, depth+1, allLeaves)
		}
		if err != nil {
			return false, err
		}
	}
	if len(skipped) > 0 {
		run := &leafRun{low: bytes.Clone(elements[0].key), ids: skipped}
		if f.level == forWriting && f.inBucket != logBucket {
			for _, e := range elements[len(elements)-len(skipped)-1:] {
				run.bounds = append(run.bounds, bytes.Clone(e.key))
			}
		}
		f.unread.runs[f.inBucket] = append(f.unread.runs[f.inBucket], run)
	}
	return p.kind() == leafPage, nil
}

func (f *pageFile) bucket(p page, e element, depth int) error {
	value, err := f.slice(p, e.at, e.size)
	if err != nil {
		return err
	}
	if len(value) >= bucketHeader && native.Uint64(value) != 0 {
		f.inBucket = string(e.key)
		growsWithLog := slices.Contains([]string{logBucket, poolBucket, rulingBucket}, f.inBucket)
		rewritten := f.level == forWriting && !growsWithLog
		allLeaves := f.level == everyPage || rewritten
		_, err := f.tree(native.Uint64(value), span{}, depth+1, allLeaves)
		return err
	}
	if len(value) >= bucketHeader+pageHeader {
		if inline := (page{id: p.id, size: e.size - bucketHeader, start: value[bucketHeader:]}); inline.kind() == leafPage {
			_, err := f.elements(inline, span{})
			return err
		}
	}
	return damaged("a bucket in page %d is broken", p.id)
}

func (f *pageFile) freePages() error {
	p, err := f.load(f.freelist, 0)
	if err != nil {
		return err
	}
	at := uint64(pageHeader)
	count := p.count()
	if count == math.MaxUint16 { // a longer list starts with its length
		at, count = at+8, native.Uint64(p.start[at:])
	}
	if p.kind() != freelistPage || count > f.pages {
		return damaged("the list of free pages, in page %d, is broken", p.id)
	}
	ids, err := f.slice(p, at, count*8)
	for ; err == nil && len(ids) > 0; ids = ids[8:] {
		err = f.claim(native.Uint64(ids), 1)
	}
	return err
}
