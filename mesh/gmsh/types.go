package gmsh

// Element types, as the format numbers them.
const (
	lineType      = 1
	triangleType  = 2
	quadraticType = 9
)

// elementKind describes an element type.
type elementKind struct {
	dimension, nodes int
	// name and advice are empty for a type that is read or passed over.
	name, advice string
}

// kindOf returns what is known of an element type: no nodes, if nothing.
func kindOf(elementType int) elementKind {
	const (
		surface = "only plane triangles can be read, so mesh a plane surface with gmsh -2"
		split   = "only triangles can be read, so mesh without Recombine (Mesh.RecombineAll = 0)"
		lower   = "only first- and second-order triangles can be read, so mesh with -order 1 or -order 2"
	)
	// Each family lists pairs of a type and its number of nodes.
	for _, family := range []struct {
		elementKind
		types []int
	}{
		{elementKind{dimension: 2}, []int{triangleType, 3, quadraticType, 6}},
		{elementKind{dimension: 1}, []int{lineType, 2, 8, 3, 26, 4, 27, 5, 28, 6, 62, 7, 63, 8, 64, 9, 65, 10, 66, 11}},
		{elementKind{dimension: 0}, []int{15, 1}},
		{elementKind{2, 0, "a triangle of order 3 or more", lower}, []int{20, 9, 21, 10, 22, 12, 23, 15, 24, 15, 25, 21, 42, 28, 43, 36, 44, 45, 45, 55, 46, 66}},
		{elementKind{2, 0, "a quadrangle", split}, []int{3, 4, 10, 9, 16, 8, 36, 16, 37, 25, 38, 36}},
		{elementKind{3, 0, "a tetrahedron", surface}, []int{4, 4, 11, 10, 29, 20, 30, 35, 31, 56}},
		{elementKind{3, 0, "a hexahedron", surface}, []int{5, 8, 12, 27, 17, 20, 92, 64, 93, 125}},
		{elementKind{3, 0, "a prism", surface}, []int{6, 6, 13, 18, 18, 15}},
		{elementKind{3, 0, "a pyramid", surface}, []int{7, 5, 14, 14, 19, 13}},
	} {
		for i := 0; i < len(family.types); i += 2 {
			if family.types[i] == elementType {
				family.nodes = family.types[i+1]
				return family.elementKind
			}
		}
	}
	return elementKind{name: "of an unknown kind", advice: lower}
}
