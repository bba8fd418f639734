// As in C, each inclusion looks at NDEBUG afresh.
#undef assert
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...)                                                                                                    \
  ((__VA_ARGS__) ? (void)0 : __doorbell::assertion_failed(#__VA_ARGS__, __FILE_NAME__, __LINE__, __func__))
#endif
