// Package gmsh reads and writes triangle meshes in Gmsh's MSH format.
//
// It reads versions 2.2 and 4.1, as text or binary, with first- and second-order
// triangles. Points, lines, physical groups and data are passed over. [File.Joined] joins periodic sides.
package gmsh

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/fempde/fempde/mesh"
)

// ReadFile reads the mesh in the named file. Errors begin with the name.
func ReadFile(name string) (*mesh.Mesh, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	m, err := Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return m, nil
}

// Read reads a mesh that lies in a plane z = constant, and tidies its triangles as
// mesh.FromTriangles does. Vertices and cells keep the order of the file. A fault in
// the file gives an *Error. All sides are walls: for those of $Periodic, see [Decode].
func Read(source io.Reader) (*mesh.Mesh, error) {
	file, err := Decode(source)
	if err != nil {
		return nil, err
	}
	return file.Mesh, nil
}

// File is a file that has been read, but for any $Periodic section.
type File struct {
	// Mesh has walls on all sides.
	Mesh   *mesh.Mesh
	reader *reader
}

// Decode is [Read] for a file whose sides may be periodic.
func Decode(source io.Reader) (*File, error) {
	data, err := io.ReadAll(transform.NewReader(source, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	r := &reader{scanner: scanner{data: data}, stride: 3}
	for r.at < len(data) && r.err == nil {
		if name, ok := bytes.CutPrefix(r.line(), []byte("$")); ok {
			r.readSection(string(name))
		}
	}
	switch {
	case r.refusal != nil:
		return nil, r.refusal
	case r.err != nil:
		return nil, r.err
	case r.version == 0:
		return nil, &Error{Reason: "this is not a Gmsh mesh: it has no $MeshFormat; " + saveAs}
	case !r.hasElements:
		return nil, &Error{Reason: "the file has no $Elements: it is cut off, or was saved before meshing; mesh with gmsh -2 and save it again"}
	case len(r.triangles) == 0:
		return nil, &Error{Reason: "the file has no triangles; mesh with gmsh -2, and if there are physical groups, add a Physical Surface or use -save_all"}
	}
	m, err := r.mesh()
	if err != nil {
		return nil, err
	}
	return &File{m, r}, nil
}

const saveAs = "save it with gmsh -format msh41 or -format msh22"

// reader gathers the nodes and triangles of a file.
type reader struct {
	scanner
	version     int // 2 or 4
	hasElements bool
	periodicAt  int // where the records of $Periodic begin, or 0

	nodeTags    []int
	points, z   []float64
	triangles   []element
	corners     []int // the node tags of each triangle
	stride      int   // the most nodes that a triangle has
	refusal     error // for the unreadable element of the highest dimension
	refusedKind elementKind
}

// element says which element a triangle is, and where it stands in the file.
type element struct {
	tag, offset int
	quadratic   bool
}

func (r *reader) readSection(name string) {
	r.section = name
	switch name {
	case "MeshFormat":
		r.readFormat()
	case "NOD", "ELM":
		r.failAt(r.at-2, "the file is in version 1 of the format; %s", saveAs)
	case "Nodes", "ParametricNodes", "Elements":
		r.readRecords()
	case "Periodic":
		r.periodicAt = r.at
		r.skipSection()
	default:
		if len(name) > 60 || strings.ContainsFunc(name, func(c rune) bool { return c <= ' ' || c > '~' }) {
			return // stray text, not the name of a section
		}
		r.skipSection()
	}
	r.endSection()
}

func (r *reader) readFormat() {
	r.order = nil
	start := r.at
	version, encoding := r.float(), r.int()
	r.sizeWidth = r.int()
	switch {
	case version >= 2 && version < 3:
		r.version = 2
	case version == 4.1:
		r.version = 4
	default:
		r.failAt(start, "the file is in version %g of the format, and only 2.2 and 4.1 can be read; %s", version, saveAs)
	}
	if encoding == 0 {
		return
	}
	if encoding != 1 || r.sizeWidth != 8 && (r.sizeWidth != 4 || r.version == 2) {
		r.failAt(start, "file type %d with data size %d is not a known encoding; %s", encoding, r.sizeWidth, saveAs)
	}
	r.line()
	// A binary 1 shows the byte order.
	r.order = binary.LittleEndian
	if one := r.int(); one == 1<<24 {
		r.order = binary.BigEndian
	} else if one != 1 {
		r.failAt(start, "the file says that it is binary, but no binary 1 follows; save the mesh again")
	}
}

func (r *reader) readRecords() {
	r.hasElements = r.hasElements || r.section == "Elements"
	switch {
	case r.version == 0:
		r.failAt(r.at-2, "$%s comes before $MeshFormat; %s", r.section, saveAs)
	case r.section == "Elements" && r.version == 2:
		r.readElementsV2()
	case r.section == "Elements":
		r.readBlocks("elements", r.readElementBlock)
	case r.version == 2:
		r.readNodesV2()
	default:
		r.readBlocks("nodes", r.readNodeBlock)
	}
}

// readPosition reads the coordinates of a node.
func (r *reader) readPosition() {
	r.points = append(r.points, r.float(), r.float())
	r.z = append(r.z, r.float())
}

// skipParameters passes over a node's coordinates on its curve, surface or volume.
func (r *reader) skipParameters(dimension int) {
	for range min(dimension, 3) {
		r.float()
	}
}

func (r *reader) reserveNodes(count int) {
	r.nodeTags, r.points, r.z = slices.Grow(r.nodeTags, count), slices.Grow(r.points, 2*count), slices.Grow(r.z, count)
}

func (r *reader) readNodesV2() {
	count := r.textCount(4, "nodes")
	r.reserveNodes(count)
	for i := 0; i < count && r.err == nil; i++ {
		r.nodeTags = append(r.nodeTags, r.int())
		r.readPosition()
		if r.section == "ParametricNodes" {
			dimension, _ := r.int(), r.int()
			r.skipParameters(dimension % 3) // a volume's nodes have none
		}
	}
}

// readElementsV2 reads elements that in text each state their type and number of
// tags, and in binary come in runs that state these once.
func (r *reader) readElementsV2() {
	elementType, kind := 0, kindOf(0)
	for left := r.textCount(2, "elements"); left > 0 && r.err == nil; {
		start, run, tag := r.at, 1, 0
		if r.order == nil {
			tag = r.int()
		}
		if stated := r.int(); stated != elementType {
			elementType, kind = stated, kindOf(stated)
		}
		if r.order != nil {
			run = r.checked(r.int(), 2, "elements")
		}
		tags := r.checked(r.int(), 1, "tags")
		for ; run > 0 && r.err == nil; run, left = run-1, left-1 {
			if r.order != nil {
				start, tag = r.at, r.int()
			}
			for range tags {
				r.int()
			}
			r.readElement(element{tag: tag, offset: start}, elementType, kind, 4)
		}
	}
}

// readBlocks reads a section of version 4.1. Each block starts with its entity's
// dimension and tag, a number whose meaning depends on the section, and a count.
func (r *reader) readBlocks(records string, readBlock func(dimension, detail, count int)) {
	start := r.at
	blocks, stated := r.checked(r.size(), 4, "blocks"), r.checked(r.size(), 2, records)
	r.size() // the smallest tag
	r.size() // the largest
	found := 0
	for ; blocks > 0 && r.err == nil; blocks-- {
		dimension, _, detail, count := r.int(), r.int(), r.int(), r.checked(r.size(), 2, records)
		readBlock(dimension, detail, count)
		found += count
	}
	if found < stated {
		r.failAt(start, "$%s counts %d %s, but is too short: its blocks hold %d; save the mesh again", r.section, stated, records, found)
	}
}

func (r *reader) readNodeBlock(dimension, parametric, count int) {
	r.reserveNodes(count)
	for range count {
		r.nodeTags = append(r.nodeTags, r.size())
	}
	for i := 0; i < count && r.err == nil; i++ {
		r.readPosition()
		if parametric != 0 {
			r.skipParameters(dimension)
		}
	}
}

func (r *reader) readElementBlock(_, elementType, count int) {
	kind := kindOf(elementType)
	if kind.dimension == 2 {
		r.triangles, r.corners = slices.Grow(r.triangles, count), slices.Grow(r.corners, 3*count)
	}
	for i := 0; i < count && r.err == nil; i++ {
		start := r.at
		r.readElement(element{tag: r.size(), offset: start}, elementType, kind, r.sizeWidth)
	}
}

// readElement reads an element's node tags, of the given binary width.
func (r *reader) readElement(e element, elementType int, kind elementKind, width int) {
	if kind.name != "" && r.err == nil && (r.refusal == nil || kind.dimension > r.refusedKind.dimension || kind.nodes == 0) {
		// Reading goes on, if it can: a solid says more than the faces that precede it.
		r.failAt(e.offset, "element %d is %s (type %d); %s", e.tag, kind.name, elementType, kind.advice)
		if kind.nodes > 0 {
			r.refusal, r.refusedKind, r.err = r.err, kind, nil
		}
	}
	if elementType != triangleType && elementType != quadraticType {
		for range kind.nodes {
			r.integer(width)
		}
		return
	}
	e.quadratic = elementType == quadraticType
	r.triangles = append(r.triangles, e)
	for range kind.nodes {
		r.corners = append(r.corners, r.integer(width))
	}
	r.stride = max(r.stride, kind.nodes)
}
