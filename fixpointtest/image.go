package fixpointtest

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"net/http"
)

const (
	maxImageBytes = 10 << 20 // as base64
	maxImageSide  = 8000

	manyImages       = 20
	maxSideAmongMany = 2000
)

var imageReaders = map[string]func(io.Reader) (image.Config, error){
	"image/gif": gif.DecodeConfig, "image/jpeg": jpeg.DecodeConfig, "image/png": png.DecodeConfig, "image/webp": webpConfig,
}

func (r *request) images() (images []part) {
	for _, outer := range r.parts() {
		for _, p := range append(outer.inner(), outer) {
			if p.Type == "image" {
				images = append(images, p)
			}
		}
	}
	return images
}

func checkImages(r *request) *apiError {
	images, maxCount, maxSide := r.images(), 600, maxImageSide
	if r.model.window <= 200_000 {
		maxCount = 100
	}
	if len(images) > maxCount {
		return invalid("messages: too many images: %d > %d", len(images), maxCount)
	}
	if len(images) > manyImages {
		maxSide = maxSideAmongMany
	}
	var tooLarge []string
	for _, p := range images {
		size, err := measure(p)
		if err != nil {
			return err
		}
		if max(size.Width, size.Height) > maxSide {
			tooLarge = append(tooLarge, p.path)
		}
	}
	if tooLarge == nil {
		return nil
	}
	err := invalid("%s.image.source.base64.data: At least one of the image dimensions exceed max allowed size: %d pixels", tooLarge[0], maxSide).
		withCode("image_dimensions_too_large")
	err.details["paths"], err.details["max_side_length_pixels"] = tooLarge, maxSide
	return err
}

// measure returns an image's size, which is zero for one given by URL or file id.
func measure(p part) (size image.Config, _ *apiError) {
	source := p.get("source").Map()
	if source["type"].Str != "base64" {
		return size, nil
	}
	declared, encoded := source["media_type"].Str, source["data"].Str
	read, supported := imageReaders[declared]
	if !supported {
		return size, invalid("%s.image.source.base64.media_type: Input should be 'image/jpeg', 'image/png', 'image/gif' or 'image/webp'", p.path)
	}
	if len(encoded) > maxImageBytes {
		return size, invalid("%s.image.source.base64: image exceeds 10 MB maximum", p.path)
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return size, invalid("%s.image.source.base64: invalid base64 data", p.path)
	}
	if size, err = read(bytes.NewReader(data)); err != nil || http.DetectContentType(data) != declared {
		return size, invalid("%s.image.source.base64.data: Image does not match the provided media type %s", p.path, declared)
	}
	return size, nil
}

// webpConfig reads the size from the first chunk of a WebP file.
func webpConfig(file io.Reader) (image.Config, error) {
	var header [32]byte
	if _, err := io.ReadAtLeast(file, header[:], 25); err != nil {
		return image.Config{}, err
	}
	bits := func(offset, shift, count int) int {
		return int(binary.LittleEndian.Uint32(header[offset:]) >> shift & (1<<count - 1))
	}
	switch string(header[12:16]) {
	case "VP8 ":
		return image.Config{Width: bits(26, 0, 14), Height: bits(28, 0, 14)}, nil
	case "VP8L":
		return image.Config{Width: bits(21, 0, 14) + 1, Height: bits(21, 14, 14) + 1}, nil
	case "VP8X":
		return image.Config{Width: bits(24, 0, 24) + 1, Height: bits(27, 0, 24) + 1}, nil
	}
	return image.Config{}, image.ErrFormat
}
