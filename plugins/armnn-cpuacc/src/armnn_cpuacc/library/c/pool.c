/* A session's threads. What they do is in the kernels of native/runner.py. */

struct worker {
    pthread_t thread;
    sem_t wake;
    const struct pool *pool;
};

struct pool {
    struct {
        int64_t POOL_FIELDS;
    } parameters;
    struct worker *workers; /* The first stands for the caller. */
    int started;            /* It counts the caller too. */
    pid_t process;
};

static void sleep_until_woken(int64_t semaphore, int64_t unused) {
    (void)unused;
    while (sem_wait((sem_t *)(intptr_t)semaphore) && errno == EINTR) {
    }
}

static void wake(int64_t semaphore) {
    sem_post((sem_t *)(intptr_t)semaphore);
}

static void yield_core(void) {
    sched_yield();
}

static void *serve(void *argument) {
    const struct worker *worker = argument;
    WORK(WORD(&worker->pool->parameters), worker - worker->pool->workers, 0);
    return NULL;
}

static size_t bytes_of_pool_state(int threads) {
    return POOL_ASLEEP + (size_t)threads * CACHE_LINE;
}

/* Runs make do with the threads that the system gives. */
static void start_workers(struct pool *pool, int threads, void *state, int64_t *locks) {
    memset(state, 0, bytes_of_pool_state(threads));
    pool->parameters.threads = threads;
    pool->parameters.state = WORD(state);
    pool->parameters.locks = WORD(locks);
    pool->parameters.acquire = WORD(sleep_until_woken);
    pool->parameters.release = WORD(wake);
    pool->parameters.yield_core = WORD(yield_core);
    pool->process = getpid();
    for (int number = 0; number < threads; number++) {
        pool->workers[number].pool = pool;
        sem_init(&pool->workers[number].wake, 0, 0);
        locks[number] = WORD(&pool->workers[number].wake);
    }
    sigset_t all, before; /* The program's signals are for its own threads. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (pool->started = 1; pool->started < threads; pool->started++) {
        struct worker *worker = &pool->workers[pool->started];
        if (pthread_create(&worker->thread, NULL, serve, worker))
            break;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* A forked child has none. */
static bool has_workers(const struct pool *pool) {
    return pool->started > 1 && pool->process == getpid();
}

static void stop_workers(struct pool *pool) {
    if (has_workers(pool)) {
        DISMISS(WORD(&pool->parameters), 0, 0);
        for (int number = 1; number < pool->started; number++)
            pthread_join(pool->workers[number].thread, NULL);
    }
    for (int number = 0; number < pool->parameters.threads; number++)
        sem_destroy(&pool->workers[number].wake);
}
