CREATE TABLE public.accounts (
    name text NOT NULL,
    role text NOT NULL,
    password_hash text,
    oidc_subject text,
    created_at bigint NOT NULL,
    signed_in_at bigint
);
CREATE TABLE public.cases (
    number bigint NOT NULL,
    id text NOT NULL,
    post text NOT NULL,
    source text NOT NULL,
    "time" bigint NOT NULL,
    record text NOT NULL,
    models text,
    message bytea,
    is_flag boolean NOT NULL,
    forgotten boolean NOT NULL,
    topic text,
    partition integer,
    "offset" bigint,
    verdict text,
    reviewed_at bigint,
    passed_by text
);
CREATE TABLE public.cases_to_erase (
    number bigint NOT NULL
);
CREATE TABLE public.changes (
    id bigint NOT NULL,
    at bigint NOT NULL,
    by text NOT NULL,
    action text NOT NULL,
    detail text NOT NULL
);
CREATE SEQUENCE public.changes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.changes_id_seq OWNED BY public.changes.id;
CREATE TABLE public.claims (
    number bigint NOT NULL,
    holder text NOT NULL,
    until bigint NOT NULL
);
CREATE TABLE public.edit_checks (
    number bigint NOT NULL,
    verdict_time bigint NOT NULL,
    meant boolean NOT NULL
);
CREATE TABLE public.erased_audits (
    id text NOT NULL
);
CREATE TABLE public.erasures (
    name text NOT NULL,
    at double precision NOT NULL
);
CREATE TABLE public.incident_posts (
    incident text NOT NULL,
    post text NOT NULL,
    source text NOT NULL
);
CREATE TABLE public.incidents (
    id text NOT NULL,
    subject text NOT NULL,
    role text NOT NULL,
    severity integer,
    flooding boolean NOT NULL,
    opened_at bigint NOT NULL,
    updated_at bigint NOT NULL,
    message text NOT NULL
);
CREATE TABLE public.listings (
    "time" bigint NOT NULL,
    number bigint NOT NULL,
    outcome text NOT NULL,
    reviewer text NOT NULL,
    classes text NOT NULL,
    language text NOT NULL,
    community text NOT NULL,
    words text NOT NULL
);
CREATE TABLE public.notes (
    id bigint NOT NULL,
    number bigint NOT NULL,
    by text NOT NULL,
    at bigint NOT NULL,
    text text NOT NULL
);
CREATE SEQUENCE public.notes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.notes_id_seq OWNED BY public.notes.id;
CREATE TABLE public.offsets (
    topic text NOT NULL,
    partition integer NOT NULL,
    next bigint NOT NULL,
    last bigint NOT NULL,
    fingerprint text NOT NULL
);
CREATE TABLE public.people (
    name text NOT NULL,
    role text NOT NULL,
    "time" bigint NOT NULL,
    number bigint NOT NULL
);
CREATE TABLE public.sessions (
    digest text NOT NULL,
    account text NOT NULL,
    started_at bigint NOT NULL,
    seen_at bigint NOT NULL,
    notice text
);
CREATE TABLE public.sign_in_attempts (
    id bigint NOT NULL,
    name_digest text NOT NULL,
    address text NOT NULL,
    at bigint NOT NULL
);
CREATE SEQUENCE public.sign_in_attempts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.sign_in_attempts_id_seq OWNED BY public.sign_in_attempts.id;
CREATE TABLE public.sign_in_links (
    digest text NOT NULL,
    purpose text NOT NULL,
    account text,
    expires_at bigint NOT NULL
);
CREATE TABLE public.skips (
    number bigint NOT NULL,
    holder text NOT NULL,
    until bigint NOT NULL
);
CREATE TABLE public.store (
    prefix text NOT NULL,
    brokers text NOT NULL,
    gap_until bigint,
    reviewed_case_days double precision NOT NULL,
    rewrite_by bigint
);
CREATE TABLE public.totals (
    "grouping" text NOT NULL,
    class_name text NOT NULL,
    name text NOT NULL,
    day integer NOT NULL,
    model text NOT NULL,
    band integer NOT NULL,
    posts bigint NOT NULL,
    reviewed bigint NOT NULL,
    abusive bigint NOT NULL,
    audits bigint NOT NULL,
    size bigint NOT NULL,
    size_variance bigint NOT NULL,
    reviewed_audits bigint NOT NULL,
    abusive_audits bigint NOT NULL,
    weight bigint NOT NULL,
    abusive_weight bigint NOT NULL,
    squared_weight bigint NOT NULL
);
CREATE TABLE public.upstander_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.verdicts (
    "time" bigint NOT NULL,
    partition integer NOT NULL,
    "offset" bigint NOT NULL,
    names text NOT NULL,
    kind text NOT NULL,
    verdict text NOT NULL
);
CREATE TABLE public.waiting (
    number bigint NOT NULL,
    lane integer NOT NULL,
    rank double precision NOT NULL,
    "time" bigint NOT NULL,
    classes text NOT NULL,
    language text NOT NULL,
    community text NOT NULL
);
CREATE TABLE public.waiting_counts (
    facet text NOT NULL,
    name text NOT NULL,
    lane integer NOT NULL,
    count bigint NOT NULL
);
ALTER TABLE ONLY public.changes ALTER COLUMN id SET DEFAULT nextval('public.changes_id_seq'::regclass);
ALTER TABLE ONLY public.notes ALTER COLUMN id SET DEFAULT nextval('public.notes_id_seq'::regclass);
ALTER TABLE ONLY public.sign_in_attempts ALTER COLUMN id SET DEFAULT nextval('public.sign_in_attempts_id_seq'::regclass);
ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT accounts_key PRIMARY KEY (name);
ALTER TABLE ONLY public.cases
    ADD CONSTRAINT cases_key PRIMARY KEY (number);
ALTER TABLE ONLY public.cases_to_erase
    ADD CONSTRAINT cases_to_erase_key PRIMARY KEY (number);
ALTER TABLE ONLY public.cases
    ADD CONSTRAINT cases_unique_id UNIQUE (id);
ALTER TABLE ONLY public.changes
    ADD CONSTRAINT changes_key PRIMARY KEY (id);
ALTER TABLE ONLY public.claims
    ADD CONSTRAINT claims_key PRIMARY KEY (number);
ALTER TABLE ONLY public.edit_checks
    ADD CONSTRAINT edit_checks_key PRIMARY KEY (number, verdict_time);
ALTER TABLE ONLY public.erased_audits
    ADD CONSTRAINT erased_audits_key PRIMARY KEY (id);
ALTER TABLE ONLY public.erasures
    ADD CONSTRAINT erasures_key PRIMARY KEY (name);
ALTER TABLE ONLY public.incident_posts
    ADD CONSTRAINT incident_posts_key PRIMARY KEY (incident, post, source);
ALTER TABLE ONLY public.incidents
    ADD CONSTRAINT incidents_key PRIMARY KEY (id);
ALTER TABLE ONLY public.listings
    ADD CONSTRAINT listings_key PRIMARY KEY ("time", number);
ALTER TABLE ONLY public.notes
    ADD CONSTRAINT notes_key PRIMARY KEY (id);
ALTER TABLE ONLY public.offsets
    ADD CONSTRAINT offsets_key PRIMARY KEY (topic, partition);
ALTER TABLE ONLY public.people
    ADD CONSTRAINT people_key PRIMARY KEY (name, role, "time", number);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_key PRIMARY KEY (digest);
ALTER TABLE ONLY public.sign_in_attempts
    ADD CONSTRAINT sign_in_attempts_key PRIMARY KEY (id);
ALTER TABLE ONLY public.sign_in_links
    ADD CONSTRAINT sign_in_links_key PRIMARY KEY (digest);
ALTER TABLE ONLY public.skips
    ADD CONSTRAINT skips_key PRIMARY KEY (number, holder);
ALTER TABLE ONLY public.store
    ADD CONSTRAINT store_key PRIMARY KEY (prefix);
ALTER TABLE ONLY public.totals
    ADD CONSTRAINT totals_key PRIMARY KEY ("grouping", class_name, name, day, model, band);
ALTER TABLE ONLY public.upstander_version
    ADD CONSTRAINT upstander_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.verdicts
    ADD CONSTRAINT verdicts_key PRIMARY KEY ("time", partition, "offset", names);
ALTER TABLE ONLY public.waiting_counts
    ADD CONSTRAINT waiting_counts_key PRIMARY KEY (facet, name, lane);
ALTER TABLE ONLY public.waiting
    ADD CONSTRAINT waiting_key PRIMARY KEY (number);
CREATE INDEX audits_by_time ON public.cases USING btree ("time", models) WHERE (models IS NOT NULL);
CREATE INDEX cases_by_post ON public.cases USING btree (post);
CREATE INDEX claims_by_holder ON public.claims USING btree (holder);
CREATE INDEX incident_posts_by_post ON public.incident_posts USING btree (post);
CREATE INDEX incidents_by_updated_at ON public.incidents USING btree (updated_at);
CREATE INDEX incidents_worst_first ON public.incidents USING btree (severity, updated_at);
CREATE INDEX notes_by_number ON public.notes USING btree (number);
CREATE INDEX reviewed_by_time ON public.cases USING btree (reviewed_at, number) WHERE (reviewed_at IS NOT NULL);
CREATE INDEX sessions_by_account ON public.sessions USING btree (account);
CREATE INDEX sign_in_attempts_by_address ON public.sign_in_attempts USING btree (address);
CREATE INDEX sign_in_attempts_by_at ON public.sign_in_attempts USING btree (at);
CREATE INDEX sign_in_attempts_by_name_digest ON public.sign_in_attempts USING btree (name_digest);
CREATE INDEX unreviewed_by_offset ON public.cases USING btree (topic, partition, "offset") WHERE (reviewed_at IS NULL);
CREATE INDEX verdicts_by_names ON public.verdicts USING btree (names);
CREATE INDEX waiting_by_age ON public.waiting USING btree (lane, "time");
CREATE INDEX waiting_by_community ON public.waiting USING btree (community, lane, rank, number, classes, language);
CREATE INDEX waiting_by_language ON public.waiting USING btree (language, lane, rank, number, classes);
CREATE INDEX waiting_in_order ON public.waiting USING btree (lane, rank, number, classes);
ALTER TABLE ONLY public.cases_to_erase
    ADD CONSTRAINT cases_to_erase_to_cases FOREIGN KEY (number) REFERENCES public.cases(number) ON DELETE CASCADE;
ALTER TABLE ONLY public.claims
    ADD CONSTRAINT claims_to_cases FOREIGN KEY (number) REFERENCES public.cases(number) ON DELETE CASCADE;
ALTER TABLE ONLY public.edit_checks
    ADD CONSTRAINT edit_checks_to_cases FOREIGN KEY (number) REFERENCES public.cases(number) ON DELETE CASCADE;
ALTER TABLE ONLY public.incident_posts
    ADD CONSTRAINT incident_posts_to_incidents FOREIGN KEY (incident) REFERENCES public.incidents(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.notes
    ADD CONSTRAINT notes_to_cases FOREIGN KEY (number) REFERENCES public.cases(number) ON DELETE CASCADE;
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_to_accounts FOREIGN KEY (account) REFERENCES public.accounts(name) ON DELETE CASCADE;
ALTER TABLE ONLY public.skips
    ADD CONSTRAINT skips_to_cases FOREIGN KEY (number) REFERENCES public.cases(number) ON DELETE CASCADE;
