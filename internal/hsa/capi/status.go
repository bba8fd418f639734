package capi

import (
	"github.com/doorbell/doorbell/internal/hsa"
)

// statuses has the name of each status in AMD's headers, after its prefix, and what it means.
var statuses = map[hsa.Status]struct{ name, meaning string }{
	hsa.StatusSuccess:             {"SUCCESS", "The call succeeded."},
	0x1:                           {"INFO_BREAK", "A callback ended the iteration."},
	hsa.StatusInvalidPool:         {"ERROR_INVALID_MEMORY_POOL", "That is not a suitable memory pool."},
	hsa.StatusMemoryAperture:      {"ERROR_MEMORY_APERTURE_VIOLATION", "A kernel used an impossible address."},
	hsa.StatusIllegalInstruction:  {"ERROR_ILLEGAL_INSTRUCTION", "A kernel reached an illegal instruction."},
	hsa.StatusMemoryFault:         {"ERROR_MEMORY_FAULT", "A kernel touched memory that it may not."},
	44:                            {"CU_MASK_REDUCED", "The mask of compute units was narrowed."},
	45:                            {"ERROR_OUT_OF_REGISTERS", "A kernel needs more registers than there are."},
	46:                            {"ERROR_RESOURCE_BUSY", "The resource is in use."},
	hsa.StatusNotSupported:        {"ERROR_NOT_SUPPORTED", "The software GPU does not support that."},
	48:                            {"ERROR_XNACK_DISABLED", "That needs XNACK, which is off."},
	49:                            {"ERROR_INVALID_DISPATCH_PARAMETERS", "A dispatch is past a limit of the agent."},
	50:                            {"ERROR_RESOURCE_NOT_READY", "The resource is not ready yet."},
	hsa.StatusError:               {"ERROR", "The call failed."},
	hsa.StatusInvalidArgument:     {"ERROR_INVALID_ARGUMENT", "An argument is null or out of range."},
	hsa.StatusQueueCreation:       {"ERROR_INVALID_QUEUE_CREATION", "The agent has no queues of that kind."},
	hsa.StatusInvalidAllocation:   {"ERROR_INVALID_ALLOCATION", "That memory was not, or cannot be, allocated."},
	hsa.StatusInvalidAgent:        {"ERROR_INVALID_AGENT", "That is not a suitable agent."},
	hsa.StatusInvalidRegion:       {"ERROR_INVALID_REGION", "That is not a memory region."},
	hsa.StatusInvalidSignal:       {"ERROR_INVALID_SIGNAL", "That is not a live signal."},
	hsa.StatusInvalidQueue:        {"ERROR_INVALID_QUEUE", "That is not a live queue."},
	hsa.StatusOutOfResources:      {"ERROR_OUT_OF_RESOURCES", "There is not enough memory."},
	hsa.StatusInvalidPacket:       {"ERROR_INVALID_PACKET_FORMAT", "An AQL packet is malformed."},
	hsa.StatusResourceFree:        {"ERROR_RESOURCE_FREE", "A resource could not be released."},
	hsa.StatusNotInitialized:      {"ERROR_NOT_INITIALIZED", "hsa_init has not been called."},
	hsa.StatusRefcountOverflow:    {"ERROR_REFCOUNT_OVERFLOW", "hsa_init was called too many times."},
	hsa.StatusIncompatible:        {"ERROR_INCOMPATIBLE_ARGUMENTS", "The arguments do not go together."},
	hsa.StatusInvalidIndex:        {"ERROR_INVALID_INDEX", "The index is out of range."},
	hsa.StatusInvalidISA:          {"ERROR_INVALID_ISA", "That is not a suitable instruction set."},
	hsa.StatusInvalidCodeObject:   {"ERROR_INVALID_CODE_OBJECT", "That is not a usable code object."},
	hsa.StatusInvalidExecutable:   {"ERROR_INVALID_EXECUTABLE", "That is not a live executable."},
	hsa.StatusFrozenExecutable:    {"ERROR_FROZEN_EXECUTABLE", "The executable is frozen."},
	hsa.StatusInvalidSymbolName:   {"ERROR_INVALID_SYMBOL_NAME", "No symbol has that name."},
	hsa.StatusVariableDefined:     {"ERROR_VARIABLE_ALREADY_DEFINED", "The variable has a definition already."},
	hsa.StatusVariableUndefined:   {"ERROR_VARIABLE_UNDEFINED", "A variable has no definition."},
	hsa.StatusException:           {"ERROR_EXCEPTION", "A kernel trapped."},
	hsa.StatusInvalidISAName:      {"ERROR_INVALID_ISA_NAME", "No instruction set has that name."},
	hsa.StatusInvalidCodeSymbol:   {"ERROR_INVALID_CODE_SYMBOL", "That is not a symbol of a live code object."},
	hsa.StatusInvalidLoadedSymbol: {"ERROR_INVALID_EXECUTABLE_SYMBOL", "That is not a symbol of a live executable."},
	hsa.StatusInvalidFile:         {"ERROR_INVALID_FILE", "The file cannot be read."},
	hsa.StatusInvalidReader:       {"ERROR_INVALID_CODE_OBJECT_READER", "That is not a live code object reader."},
	hsa.StatusInvalidCache:        {"ERROR_INVALID_CACHE", "That is not a cache."},
	hsa.StatusInvalidWavefront:    {"ERROR_INVALID_WAVEFRONT", "That is not a wavefront."},
	hsa.StatusInvalidSignalGroup:  {"ERROR_INVALID_SIGNAL_GROUP", "That is not a live signal group."},
	0x1025:                        {"ERROR_INVALID_RUNTIME_STATE", "It is too late to configure the runtime."},
	0x1026:                        {"ERROR_FATAL", "The queue has failed beyond repair."},

	badImageFormat: {"ERROR_IMAGE_FORMAT_UNSUPPORTED", "The agent has no images of that format."},
	badImageSize:   {"ERROR_IMAGE_SIZE_UNSUPPORTED", "The agent has no images of that size."},
	badImagePitch:  {"ERROR_IMAGE_PITCH_UNSUPPORTED", "An image cannot have that pitch."},
	badSampler:     {"ERROR_SAMPLER_DESCRIPTOR_UNSUPPORTED", "The agent has no such sampler."},
}

func statusName(status hsa.Status) string {
	if status >= badImageFormat {
		return "HSA_EXT_STATUS_" + statuses[status].name
	}
	return "HSA_STATUS_" + statuses[status].name
}

func (l *Library) statusString(status hsa.Status, result *uint64) hsa.Status {
	s, ok := statuses[status]
	if !ok {
		return badArgument
	}
	*result = l.cString(statusName(status) + ": " + s.meaning)
	return success
}
