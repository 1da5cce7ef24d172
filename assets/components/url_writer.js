// Replaces the URL's query. st.query_params would add history entries, and Back would then never leave the page.
export default function ({ data }) {
  const url = new URL(location);
  url.search = data.query;
  history.replaceState(history.state, "", url);
}
