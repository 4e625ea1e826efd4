//go:build !linux && !darwin

package journal

// Here a dead owner is noticed only when its lease expires.

func processSpace() string { return "" }

func processStart(int) (start string, gone bool) { return "", false }
