package capi

// functions has the implementation of each C function. Those of *Library need no hsa_init. Operations on the value of
// a signal and on the indexes of a queue are not here: they are in C, in cmd/libhsa/front.
var functions = withUnsupported(map[string]any{
	"hsa_init":                              (*Library).initialize,
	"hsa_shut_down":                         (*Library).shutDown,
	"hsa_status_string":                     (*Library).statusString,
	"hsa_system_get_info":                   (*system).systemGetInfo,
	"hsa_extension_get_name":                (*system).extensionGetName,
	"hsa_system_extension_supported":        (*system).extensionSupported,
	"hsa_system_major_extension_supported":  (*system).majorExtensionSupported,
	"hsa_system_get_extension_table":        (*system).getExtensionTable,
	"hsa_system_get_major_extension_table":  (*system).getMajorExtensionTable,
	"hsa_amd_register_system_event_handler": (*system).registerSystemEventHandler,
	"hsa_amd_enable_logging":                (*system).enableLogging,

	"hsa_iterate_agents":                    (*system).iterateAgents,
	"hsa_agent_get_info":                    getInfo((*agent).answer),
	"hsa_agent_get_exception_policies":      exceptionPolicies[*agent],
	"hsa_agent_extension_supported":         (*system).agentExtensionSupported,
	"hsa_agent_major_extension_supported":   (*system).agentMajorExtensionSupported,
	"hsa_agent_iterate_caches":              (*system).agentIterateCaches,
	"hsa_cache_get_info":                    getInfo(cacheAttributes.answer),
	"hsa_amd_coherency_get_type":            (*system).coherencyGetType,
	"hsa_amd_coherency_set_type":            (*system).coherencySetType,
	"hsa_amd_agent_preload":                 (*system).agentPreload,
	"hsa_amd_agent_set_async_scratch_limit": (*system).setScratchLimit,

	"hsa_agent_iterate_isas":         (*system).agentIterateISAs,
	"hsa_isa_from_name":              (*system).isaFromName,
	"hsa_isa_get_info":               (*system).isaGetInfo,
	"hsa_isa_get_info_alt":           getInfo((*isa).answer),
	"hsa_isa_get_exception_policies": exceptionPolicies[*isa],
	"hsa_isa_get_round_method":       (*system).isaGetRoundMethod,
	"hsa_isa_iterate_wavefronts":     (*system).isaIterateWavefronts,
	"hsa_isa_compatible":             (*system).isaCompatible,
	"hsa_wavefront_get_info":         getInfo(wavefrontAttributes.answer),

	"hsa_agent_iterate_regions":          (*system).agentIterateRegions,
	"hsa_region_get_info":                (*system).regionGetInfo,
	"hsa_amd_agent_iterate_memory_pools": (*system).agentIteratePools,
	"hsa_amd_memory_pool_get_info":       getInfo(poolAttributes.answer),
	"hsa_amd_agent_memory_pool_get_info": (*system).agentPoolGetInfo,
	"hsa_amd_memory_pool_can_migrate":    (*system).poolCanMigrate,

	"hsa_memory_allocate":                      (*system).memoryAllocate,
	"hsa_memory_free":                          (*system).memoryFree,
	"hsa_memory_register":                      (*system).memoryRegister,
	"hsa_memory_deregister":                    (*system).memoryDeregister,
	"hsa_memory_assign_agent":                  (*system).memoryAssignAgent,
	"hsa_amd_memory_pool_allocate":             (*system).poolAllocate,
	"hsa_amd_memory_pool_free":                 (*system).memoryFree,
	"hsa_amd_agents_allow_access":              (*system).agentsAllowAccess,
	"hsa_amd_memory_lock":                      (*system).memoryLock,
	"hsa_amd_memory_lock_to_pool":              (*system).memoryLockToPool,
	"hsa_amd_memory_unlock":                    (*system).memoryUnlock,
	"hsa_amd_pointer_info":                     (*system).pointerInfo,
	"hsa_amd_pointer_info_set_userdata":        (*system).pointerInfoSetUserData,
	"hsa_amd_register_deallocation_callback":   (*system).registerDeallocationCallback,
	"hsa_amd_deregister_deallocation_callback": (*system).deregisterDeallocationCallback,

	"hsa_memory_copy":                          (*system).memoryCopy,
	"hsa_amd_memory_fill":                      (*system).memoryFill,
	"hsa_amd_memory_async_copy":                (*system).asyncCopy,
	"hsa_amd_memory_async_copy_on_engine":      (*system).asyncCopyOnEngine,
	"hsa_amd_memory_async_copy_rect":           (*system).asyncCopyRect,
	"hsa_amd_memory_async_batch_copy":          (*system).asyncBatchCopy,
	"hsa_amd_memory_copy_engine_status":        (*system).copyEngineStatus,
	"hsa_amd_memory_get_preferred_copy_engine": (*system).copyEngineStatus,
	"hsa_amd_ais_file_read":                    (*system).storageRead,
	"hsa_amd_ais_file_write":                   (*system).storageWrite,

	"hsa_amd_vmem_address_reserve":                  (*system).addressReserve,
	"hsa_amd_vmem_address_reserve_align":            (*system).addressReserveAligned,
	"hsa_amd_vmem_address_free":                     (*system).addressFree,
	"hsa_amd_vmem_handle_create":                    (*system).handleCreate,
	"hsa_amd_vmem_handle_release":                   (*system).handleRelease,
	"hsa_amd_vmem_retain_alloc_handle":              (*system).handleRetain,
	"hsa_amd_vmem_get_alloc_properties_from_handle": (*system).handleProperties,
	"hsa_amd_vmem_get_vmem_info":                    (*system).handleGetInfo,
	"hsa_amd_vmem_map":                              (*system).memoryMap,
	"hsa_amd_vmem_unmap":                            (*system).memoryUnmap,
	"hsa_amd_vmem_set_access":                       (*system).setAccess,
	"hsa_amd_vmem_get_access":                       (*system).getAccess,
	"hsa_amd_vmem_export_shareable_handle":          (*system).handleExport,
	"hsa_amd_vmem_import_shareable_handle":          (*system).handleImport,

	"hsa_amd_ipc_memory_create":         (*system).ipcMemoryCreate,
	"hsa_amd_ipc_memory_attach":         (*system).ipcMemoryAttach,
	"hsa_amd_ipc_memory_detach":         (*system).ipcMemoryDetach,
	"hsa_amd_ipc_signal_create":         (*system).ipcSignalCreate,
	"hsa_amd_ipc_signal_attach":         (*system).ipcSignalAttach,
	"hsa_amd_portable_export_dmabuf":    (*system).exportDMABuf,
	"hsa_amd_portable_export_dmabuf_v2": (*system).exportDMABufWithFlags,
	"hsa_amd_portable_close_dmabuf":     (*system).closeDMABuf,

	"hsa_amd_svm_attributes_set": (*system).svmSet,
	"hsa_amd_svm_attributes_get": (*system).svmGet,
	"hsa_amd_svm_prefetch_async": (*system).svmPrefetch,

	"hsa_signal_create":                   (*system).signalCreate,
	"hsa_signal_destroy":                  (*system).signalDestroy,
	"hsa_signal_group_create":             (*system).signalGroupCreate,
	"hsa_signal_group_destroy":            destroy[*signalGroup],
	"hsa_signal_group_wait_any_relaxed":   (*system).signalGroupWaitAny,
	"hsa_signal_group_wait_any_scacquire": (*system).signalGroupWaitAny,
	"hsa_amd_signal_create":               (*system).amdSignalCreate,
	"hsa_amd_signal_value_pointer":        (*system).signalValuePointer,
	"hsa_amd_signal_get_event_id":         (*system).signalGetEventID,
	"hsa_amd_signal_wait_any":             (*system).signalWaitAny,
	"hsa_amd_signal_wait_all":             (*system).signalWaitAll,
	"hsa_amd_signal_async_handler":        &function{args: 5, direct: (*system).signalAsyncHandler},
	"hsa_amd_async_function":              (*system).asyncFunction,

	"hsa_queue_create":              (*system).queueCreate,
	"hsa_soft_queue_create":         (*system).softQueueCreate,
	"hsa_amd_queue_create":          (*system).queuesCreate,
	"hsa_amd_counted_queue_acquire": (*system).countedQueueAcquire,
	"hsa_amd_counted_queue_release": (*system).countedQueueRelease,
	"hsa_queue_destroy":             (*system).queueDestroy,
	"hsa_queue_inactivate":          (*system).queueInactivate,
	"hsa_amd_queue_get_info":        getInfo(queueAttributes.answer),
	"hsa_amd_queue_set_priority":    (*system).queueSetPriority,
	"hsa_amd_queue_cu_set_mask":     (*system).queueSetUnits,
	"hsa_amd_queue_cu_get_mask":     (*system).queueGetUnits,

	"hsa_amd_profiling_set_profiler_enabled":          (*system).setProfilerEnabled,
	"hsa_amd_profiling_get_dispatch_time":             (*system).getDispatchTime,
	"hsa_amd_profiling_async_copy_enable":             (*system).asyncCopyProfilingEnable,
	"hsa_amd_profiling_get_async_copy_time":           (*system).getAsyncCopyTime,
	"hsa_amd_profiling_convert_tick_to_system_domain": (*system).convertTick,
	"hsa_amd_enable_high_precision_timestamps":        (*system).enablePreciseTimestamps,

	"hsa_code_object_reader_create_from_file":   (*system).readerFromFile,
	"hsa_code_object_reader_create_from_memory": (*system).readerFromMemory,
	"hsa_code_object_reader_destroy":            destroy[*reader],
	"hsa_code_object_serialize":                 (*system).codeObjectSerialize,
	"hsa_code_object_deserialize":               (*system).codeObjectDeserialize,
	"hsa_code_object_destroy":                   (*system).codeObjectDestroy,
	"hsa_code_object_get_info":                  getInfo(codeObjectAttributes.answer),
	"hsa_code_object_get_symbol":                (*system).codeObjectGetSymbol,
	"hsa_code_object_get_symbol_from_name":      (*system).codeObjectGetSymbolFromName,
	"hsa_code_object_iterate_symbols":           (*system).codeObjectIterateSymbols,
	"hsa_code_symbol_get_info":                  getInfo((*codeSymbol).answer),

	"hsa_executable_create":                       (*system).executableCreate,
	"hsa_executable_create_alt":                   (*system).executableCreateAlt,
	"hsa_executable_destroy":                      (*system).executableDestroy,
	"hsa_executable_load_code_object":             (*system).loadCodeObject,
	"hsa_executable_load_agent_code_object":       (*system).loadAgentCodeObject,
	"hsa_executable_load_program_code_object":     (*system).loadProgramCodeObject,
	"hsa_executable_global_variable_define":       (*system).globalVariableDefine,
	"hsa_executable_agent_global_variable_define": (*system).agentGlobalVariableDefine,
	"hsa_executable_readonly_variable_define":     (*system).readonlyVariableDefine,
	"hsa_executable_freeze":                       (*system).executableFreeze,
	"hsa_executable_validate":                     (*system).executableValidate,
	"hsa_executable_validate_alt":                 (*system).executableValidateAlt,
	"hsa_executable_get_info":                     getInfo(executableAttributes.answer),
	"hsa_executable_get_symbol":                   (*system).getSymbol,
	"hsa_executable_get_symbol_by_name":           (*system).getSymbolByName,
	"hsa_executable_iterate_symbols":              (*system).iterateSymbols,
	"hsa_executable_iterate_agent_symbols":        (*system).iterateAgentSymbols,
	"hsa_executable_iterate_program_symbols":      (*system).iterateProgramSymbols,
	"hsa_executable_symbol_get_info":              getInfo((*symbol).answer),

	"hsa_ven_amd_loader_query_host_address":                                   (*system).queryHostAddress,
	"hsa_ven_amd_loader_query_segment_descriptors":                            (*system).querySegmentDescriptors,
	"hsa_ven_amd_loader_query_executable":                                     (*system).queryExecutable,
	"hsa_ven_amd_loader_executable_iterate_loaded_code_objects":               (*system).iterateLoadedCodeObjects,
	"hsa_ven_amd_loader_loaded_code_object_get_info":                          getInfo(loadedCodeAttributes.answer),
	"hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size": (*system).readerFromFilePart,
	"hsa_ven_amd_loader_iterate_executables":                                  (*system).iterateExecutables,
})

// unsupported is the rest of what ROCr exports, so that any client links. They fail with
// HSA_STATUS_ERROR_NOT_SUPPORTED.
var unsupported = []string{
	// Images and samplers.
	"hsa_amd_image_create", "hsa_amd_image_create_v2", "hsa_amd_image_get_info_max_dim", "hsa_ext_image_clear",
	"hsa_ext_image_copy", "hsa_ext_image_create", "hsa_ext_image_create_v2", "hsa_ext_image_create_with_layout",
	"hsa_ext_image_data_get_info", "hsa_ext_image_data_get_info_v2", "hsa_ext_image_data_get_info_with_layout",
	"hsa_ext_image_destroy", "hsa_ext_image_destroy_v2", "hsa_ext_image_export", "hsa_ext_image_get_capability",
	"hsa_ext_image_get_capability_with_layout", "hsa_ext_image_import", "hsa_ext_image_mipmap_array_get_level",
	"hsa_ext_sampler_create", "hsa_ext_sampler_create_v2", "hsa_ext_sampler_destroy",

	// Virtual memory that is shared between machines.
	"hsa_amd_vmem_export_fabric_handle", "hsa_amd_vmem_import_fabric_handle",

	// Migrating and discarding pages.
	"hsa_amd_memory_migrate", "hsa_amd_svm_discard_and_prefetch_batch_async", "hsa_amd_svm_discard_batch_async",

	// Sharing with graphics.
	"hsa_amd_external_semaphore_handle_close", "hsa_amd_external_semaphore_handle_open", "hsa_amd_interop_map_buffer",
	"hsa_amd_interop_map_buffer_with_size", "hsa_amd_interop_unmap_buffer", "hsa_amd_queue_signal_external_semaphore",
	"hsa_amd_queue_wait_external_semaphore",

	// The finalizer of HSAIL.
	"hsa_ext_program_add_module", "hsa_ext_program_create", "hsa_ext_program_destroy", "hsa_ext_program_finalize",
	"hsa_ext_program_get_info", "hsa_ext_program_iterate_modules",

	// Profilers.
	"hsa_amd_queue_intercept_create", "hsa_amd_queue_intercept_register", "hsa_amd_runtime_queue_create_register",
	"hsa_amd_spm_acquire", "hsa_amd_spm_release", "hsa_amd_spm_set_dest_buffer", "hsa_ven_amd_pcs_create",
	"hsa_ven_amd_pcs_create_from_id", "hsa_ven_amd_pcs_destroy", "hsa_ven_amd_pcs_flush",
	"hsa_ven_amd_pcs_iterate_configuration", "hsa_ven_amd_pcs_start", "hsa_ven_amd_pcs_stop",

	// Hints for a card's caches and scheduler.
	"hsa_amd_agent_set_attribute", "hsa_ven_amd_launch_descriptor_create", "hsa_ven_amd_launch_descriptor_destroy",
	"hsa_ven_amd_launch_descriptor_set", "hsa_ven_amd_launch_descriptor_set_prefetch",
}

func withUnsupported(table map[string]any) map[string]any {
	for _, name := range unsupported {
		table[name] = (*system).unsupported
	}
	return table
}
